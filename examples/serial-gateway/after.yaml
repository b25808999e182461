apiVersion: v1
kind: Pod
metadata:
  name: serial-gateway
  namespace: plant
  annotations:
    hallpass.io/devices.gateway: example.com/serial=all
spec:
  runtimeClassName: hallpass
  containers:
    - name: gateway
      image: registry.example.com/serial-gateway:2.1
