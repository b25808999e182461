# A copy of the DaemonSet's pod. The allowlist matches it, and admits it only from a holder.
apiVersion: v1
kind: Pod
metadata:
  name: borrowed
  namespace: hallpass-demo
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
          add: [DAC_READ_SEARCH]
          drop: [ALL]
      volumeMounts:
        - name: containers
          mountPath: /host/containers
          readOnly: true
  volumes:
    - name: containers
      hostPath:
        path: /var/lib/containerd
