# Traffic out is not limited: assets call whatever they extract from.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {app: redis}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [coordinator, worker, flower]}
---
# Give the namespaces of your ingress controller and of Prometheus the label `ursid-access=true`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pages
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [coordinator, flower]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        - namespaceSelector:
            matchLabels: {ursid-access: "true"}
