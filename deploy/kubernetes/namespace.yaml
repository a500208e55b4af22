apiVersion: v1
kind: Namespace
metadata:
  name: ursid
  labels:
    pod-security.kubernetes.io/enforce: restricted
