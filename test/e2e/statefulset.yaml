apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: block-cache
  namespace: enforced
spec:
  serviceName: block-cache
  selector:
    matchLabels: { app: block-cache }
  template:
    metadata:
      labels: { app: block-cache }
      annotations:
        container.apparmor.security.beta.kubernetes.io/cache: unconfined
    spec:
      securityContext:
        sysctls:
          - { name: kernel.shmmax, value: "68719476736" }
      containers:
        - name: cache
          image: registry.example.com/storage/block-cache:1.4
          ports:
            - { containerPort: 7000, hostPort: 7000 }
          readinessProbe:
            exec:
              command: [cachectl, ready]
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          volumeMounts:
            - { name: journal, mountPath: /journal }
            - { name: settings, mountPath: /etc/cache, readOnly: true }
          volumeDevices:
            - { name: blocks, devicePath: /dev/cache }
      volumes:
        - name: settings
          configMap: { name: block-cache, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
    - metadata: { name: blocks }
      spec:
        accessModes: [ReadWriteOnce]
        volumeMode: Block
        resources: { requests: { storage: 10Gi } }
