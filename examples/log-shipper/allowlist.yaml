apiVersion: auto.gke.io/v1
kind: WorkloadAllowlist
metadata:
  name: log-shipper
  annotations:
    autopilot.gke.io/no-connect: "true"
    hallpass.io/namespaces: hallpass-demo
    hallpass.io/reason: ships container logs from each node
exemptions:
  - autogke-default-linux-capabilities
  - autogke-disallow-privilege
  - autogke-no-write-mode-hostpath
matchingCriteria:
  initContainers:
    - name: raise-watch-limit
      image: registry.example.com/platform/log-shipper # any tag
      command: [sysctl, -w, fs.inotify.max_user_watches=524288]
      securityContext:
        privileged: true
  containers:
    - name: shipper
      image: registry.example.com/platform/log-shipper
      args:
        - --source=/host/containers
        - ^--batch=[0-9]+$ # between ^ and $, a value is a pattern
      env:
        - name: ^SHIPPER_.*$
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
