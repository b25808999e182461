# It is privileged only to open USB serial adapters that are plugged in while it runs.
apiVersion: v1
kind: Pod
metadata:
  name: serial-gateway
  namespace: plant
spec:
  containers:
    - name: gateway
      image: registry.example.com/serial-gateway:2.1
      securityContext:
        privileged: true
      volumeMounts:
        - { name: dev, mountPath: /host/dev }
  volumes:
    - name: dev
      hostPath: { path: /dev }
