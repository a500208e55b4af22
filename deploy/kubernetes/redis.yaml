apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  # Two at once would split the cluster.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7-alpine
          # Nothing is saved: the run store has all that a run needs to go on.
          args: [redis-server, --requirepass, $(REDISCLI_AUTH), --maxmemory-policy, noeviction, --save, ""]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: ursid, key: REDIS_PASSWORD}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app: redis}
  ports: [{name: redis, port: 6379, targetPort: redis}]
