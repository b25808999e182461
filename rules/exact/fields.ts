import { textAt } from "../documents/values.ts";
import { isSameImage } from "../images/reference.ts";
import { canonicalQuantity } from "./quantity.ts";

/** What is known of a field of a pod. One that is not in the table is pinned as it is, so a new one is too. */
export interface Field {
  isFree?(value: unknown): boolean;
  /** The value that means the same as leaving it out. */
  default?: string | number | boolean;
  /** With nothing pinned inside it, it means the same as leaving it out. */
  isOptional?: boolean;
  /** Its keys are the user's, and an empty value counts. */
  isMap?: boolean;
  canonical?(value: unknown): unknown;
  isSame?(pinned: string, actual: string): boolean;
  /** For a list whose items are known by one of their fields, and not by their position. */
  key?: string;
  isOrdered?: boolean;
  /** Of a mapping, or of each item of a list. */
  fields?: ReadonlyMap<string, Field>;
}

type Table = Record<string, Field | string | number | boolean>;

/** A plain value in a table is that field's default. */
function having(table: Table, field: Field = {}): Field {
  const rows = Object.entries(table).map(
    ([name, it]) => [name, typeof it === "object" ? it : { default: it }] as const,
  );
  return { ...field, fields: new Map(rows) };
}

const optional = (table: Table) => having(table, { isOptional: true });
const free = (...names: string[]): Table => Object.fromEntries(names.map((name) => [name, { isFree: () => true }]));

const quantity: Field = { canonical: canonicalQuantity };
const mayBeEmpty: Field = { canonical: (text) => text };
const map: Field = { isMap: true, isOptional: true };
const reference = having({ optional: false });
const downward = {
  fieldRef: having({ apiVersion: "v1" }),
  resourceFieldRef: having({ divisor: { ...quantity, default: "0" } }),
};

const httpGet = having({ path: "/", scheme: "HTTP" });
const hook = optional({ httpGet });
const withoutHost = (handler: unknown) => !textAt(handler, ["host"]);
const probe = optional({
  ...free("initialDelaySeconds", "periodSeconds", "timeoutSeconds", "successThreshold", "failureThreshold"),
  ...free("terminationGracePeriodSeconds", "grpc"),
  httpGet: { ...httpGet, isFree: withoutHost },
  tcpSocket: { isFree: withoutHost },
});

const inherited = { seLinuxOptions: optional({}), windowsOptions: optional({}) };

const container: Table = {
  ...free("resources", "imagePullPolicy"),
  image: { isSame: isSameImage },
  // A variable can refer only to those before it.
  env: having(
    {
      valueFrom: optional({ ...downward, configMapKeyRef: reference, secretKeyRef: reference, fileKeyRef: reference }),
    },
    { key: "name", isOrdered: true },
  ),
  envFrom: having({ configMapRef: reference, secretRef: reference }),
  ports: having({ protocol: "TCP", hostPort: 0 }),
  lifecycle: optional({ postStart: hook, preStop: hook }),
  livenessProbe: probe,
  readinessProbe: probe,
  startupProbe: probe,
  securityContext: optional({
    ...inherited,
    capabilities: optional({}),
    privileged: false,
    readOnlyRootFilesystem: false,
    procMount: "Default",
  }),
  volumeMounts: having(
    { readOnly: false, mountPropagation: "None", recursiveReadOnly: "Disabled" },
    { key: "mountPath" },
  ),
  volumeDevices: { key: "devicePath" },
  terminationMessagePath: "/dev/termination-log",
  terminationMessagePolicy: "File",
  stdin: false,
  stdinOnce: false,
  tty: false,
};

const files = { defaultMode: 0o644, optional: false };
const disk = (table: Table = {}) => having({ readOnly: false, ...table });
const plainDisks = ["cephfs", "cinder", "fc", "glusterfs", "nfs", "persistentVolumeClaim", "portworxVolume", "quobyte"];
const storage = optional({ storage: quantity });

const volume: Table = {
  ...Object.fromEntries([...plainDisks, "azureFile", "storageos"].map((type) => [type, disk()])),
  awsElasticBlockStore: disk({ partition: 0 }),
  azureDisk: disk({ cachingMode: "ReadWrite", kind: "Shared", fsType: "ext4" }),
  configMap: having(files),
  csi: disk({ volumeAttributes: map }),
  downwardAPI: having({ ...files, items: having(downward) }),
  emptyDir: having({ sizeLimit: quantity }),
  ephemeral: having({
    volumeClaimTemplate: having({
      metadata: optional({ labels: map, annotations: map }),
      spec: having({
        volumeMode: "Filesystem",
        // An empty name asks for no class, and no name for the default one.
        storageClassName: mayBeEmpty,
        resources: optional({ requests: storage, limits: storage }),
      }),
    }),
  }),
  flexVolume: disk({ options: map }),
  gcePersistentDisk: disk({ partition: 0 }),
  image: having(free("pullPolicy")),
  iscsi: disk({ lun: 0, iscsiInterface: "default", chapAuthDiscovery: false, chapAuthSession: false }),
  projected: having({
    ...files,
    sources: having({
      clusterTrustBundle: reference,
      configMap: reference,
      secret: reference,
      downwardAPI: having({ items: having(downward) }),
      podCertificate: having({ maxExpirationSeconds: 86_400 }),
      serviceAccountToken: having({ expirationSeconds: 3600 }),
    }),
  }),
  rbd: disk({ pool: "rbd", user: "admin", keyring: "/etc/ceph/keyring" }),
  scaleIO: disk({ storageMode: "ThinProvisioned", fsType: "xfs", sslEnabled: false }),
  secret: having(files),
};

/** A pod's spec, with the annotations that a constraint reads under `metadata`. */
export const podFields = having({
  ...free("resources", "overhead"),
  ...free("nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulingGates"),
  ...free("priority", "priorityClassName", "preemptionPolicy"),
  ...free("terminationGracePeriodSeconds", "imagePullSecrets"),
  metadata: optional({ annotations: map }),
  initContainers: having(container, { key: "name", isOrdered: true }),
  containers: having(container, { key: "name" }),
  ephemeralContainers: having(container, { key: "name" }),
  volumes: having(volume, { key: "name" }),
  securityContext: optional(inherited),
  dnsConfig: optional({}),
  dnsPolicy: "ClusterFirst",
  enableServiceLinks: true,
  hostIPC: false,
  hostNetwork: false,
  hostPID: false,
  hostUsers: true,
  restartPolicy: "Always",
  schedulerName: "default-scheduler",
  setHostnameAsFQDN: false,
  shareProcessNamespace: false,
});

const unknownField: Field = {};

export function fieldIn(parent: Field, name: string): Field {
  return parent.isMap ? mayBeEmpty : (parent.fields?.get(name) ?? unknownField);
}
