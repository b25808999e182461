apiVersion: v1
kind: Namespace
metadata:
  name: hallpass-demo
  labels:
    app.kubernetes.io/managed-by: hallpass
