# Every field that the API server fills in, drops or spells in its own way.
apiVersion: v1
kind: Pod
metadata:
  name: defaults
  namespace: exact
  annotations:
    container.apparmor.security.beta.kubernetes.io/main: unconfined
    container.apparmor.security.beta.kubernetes.io/init: localhost/mine
spec:
  hostNetwork: true
  hostPID: false
  serviceAccount: default
  dnsConfig: {}
  hostAliases: []
  securityContext: { appArmorProfile: { type: Unconfined }, seLinuxOptions: {} }
  initContainers:
    - { name: init, image: tools, tty: false, workingDir: "" }
  containers:
    - name: main
      image: example.com/main:1
      args: ["", "a"]
      ports: [{ containerPort: 80 }, { containerPort: 53, hostPort: 53, protocol: UDP }]
      env:
        - { name: EMPTY, value: "" }
        - { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
        - { name: CPU, valueFrom: { resourceFieldRef: { resource: limits.cpu } } }
        - { name: CORES, valueFrom: { resourceFieldRef: { resource: limits.cpu, divisor: 1 } } }
        - { name: MILLI, valueFrom: { resourceFieldRef: { resource: limits.cpu, divisor: 0.001 } } }
        - { name: MEMORY, valueFrom: { resourceFieldRef: { resource: limits.memory, divisor: 1024Ki } } }
      envFrom: [{ prefix: "", secretRef: { name: s, optional: false } }]
      lifecycle: { preStop: { httpGet: { port: 80 } } }
      livenessProbe: { httpGet: { host: 127.0.0.1, port: 80 } }
      readinessProbe: { grpc: { port: 80 } }
      startupProbe: { exec: { command: [ready] } }
      securityContext: { capabilities: { add: [] }, runAsUser: 0, allowPrivilegeEscalation: false }
      volumeMounts: [{ name: bare, mountPath: /bare, readOnly: false, subPath: "" }]
  volumes:
    - { name: bare }
    - { name: sized, emptyDir: { medium: "", sizeLimit: 0.5Gi } }
    - { name: decimal, emptyDir: { sizeLimit: 1500M } }
    - { name: host, hostPath: { path: /etc } }
    - { name: config, configMap: { name: c } }
    - { name: secret, secret: { secretName: s, defaultMode: 0 } }
    - { name: downward, downwardAPI: { items: [{ path: name, fieldRef: { fieldPath: metadata.name } }] } }
    - name: projected
      projected:
        sources:
          - serviceAccountToken: { path: token }
          - downwardAPI: { items: [{ path: c, resourceFieldRef: { containerName: main, resource: limits.cpu } }] }
    - { name: claim, persistentVolumeClaim: { claimName: c, readOnly: false } }
    - name: ephemeral
      ephemeral:
        volumeClaimTemplate:
          spec: { accessModes: [ReadWriteOnce], storageClassName: "", resources: { requests: { storage: 1024Mi } } }
    - { name: csi, csi: { driver: d.example.com, readOnly: false, volumeAttributes: { empty: "" } } }
    - { name: nfs, nfs: { server: files, path: /, readOnly: false } }
    - { name: iscsi, iscsi: { targetPortal: t, iqn: "iqn.2001-04.com.example:disk" } }
    - { name: rbd, rbd: { monitors: [m], image: i } }
    - { name: azure, azureDisk: { diskName: d, diskURI: "https://example.com/d" } }
    - { name: scale, scaleIO: { gateway: g, system: s, volumeName: v, secretRef: { name: s } } }
    - { name: gce, gcePersistentDisk: { pdName: p, partition: 0 } }
