# daemonset.yaml with one more capability, which its allowlist does not grant.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-shipper
  namespace: hallpass-demo
spec:
  selector:
    matchLabels:
      app: log-shipper
  template:
    metadata:
      labels:
        app: log-shipper
    spec:
      initContainers:
        - name: raise-watch-limit
          image: registry.example.com/platform/log-shipper:3.2.0
          command: [sysctl, -w, fs.inotify.max_user_watches=524288]
          securityContext:
            privileged: true
      containers:
        - name: shipper
          image: registry.example.com/platform/log-shipper:3.2.0
          args: [--source=/host/containers, --batch=500]
          env:
            - name: SHIPPER_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            capabilities:
              add: [DAC_READ_SEARCH, SYS_MODULE]
              drop: [ALL]
          volumeMounts:
            - name: containers
              mountPath: /host/containers
              readOnly: true
      volumes:
        - name: containers
          hostPath:
            path: /var/lib/containerd
