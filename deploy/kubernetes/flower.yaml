apiVersion: apps/v1
kind: Deployment
metadata:
  name: flower
spec:
  replicas: 1
  selector:
    matchLabels: {app: flower}
  template:
    metadata:
      labels: {app: flower}
    spec:
      automountServiceAccountToken: false
      # Flower would take the service's FLOWER_PORT=tcp://... for a setting.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flower
          image: ursid
          args: [celery, --app=ursid.cluster.flower, flower, --port=5555, "--tasks-columns=name,args,kwargs,state,received,runtime,worker,uuid"]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: ursid, key: REDIS_PASSWORD}
            - name: CELERY_BROKER_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - name: FLOWER_PASSWORD
              valueFrom:
                secretKeyRef: {name: ursid, key: FLOWER_PASSWORD}
            - name: FLOWER_BASIC_AUTH
              value: ursid:$(FLOWER_PASSWORD)
          ports: [{name: http, containerPort: 5555}]
          startupProbe:
            httpGet: {path: /healthcheck, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthcheck, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthcheck, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: flower
spec:
  selector: {app: flower}
  ports: [{name: http, port: 5555, targetPort: http}]
