import * as z from "zod";
import { stringMap } from "./metadata.ts";

// The parts of a pod that the rules read by name. Other fields are kept as they come, since an exact allowlist pins them.

const text = z.string().optional();
const flag = z.boolean().optional();
/** Kubernetes reads an empty item in a list of strings as the empty string. */
const strings = z.array(z.string().default("")).optional();

const appArmorProfile = z.looseObject({ type: z.string(), localhostProfile: text }).optional();
const windowsOptions = z.looseObject({ hostProcess: flag }).optional();
const target = z.looseObject({ host: text }).optional();
const handler = z
  .looseObject({ exec: z.looseObject({ command: strings }).optional(), httpGet: target, tcpSocket: target })
  .optional();

/** What a container's security context takes from the pod's, unless it has its own. */
const inherited = {
  appArmorProfile,
  windowsOptions,
  runAsNonRoot: flag,
  runAsUser: z.int().optional(),
  seccompProfile: z.looseObject({ type: z.string() }).optional(),
  seLinuxOptions: z.looseObject({ type: text, user: text, role: text }).optional(),
};

const reference = z.looseObject({ name: z.string() }).optional();

const container = z.looseObject({
  name: z.string(),
  image: z.string().default(""),
  command: strings,
  args: strings,
  targetContainerName: text,
  env: z.array(z.looseObject({ name: z.string(), value: text, valueFrom: z.looseObject({}).optional() })).optional(),
  envFrom: z.array(z.looseObject({ configMapRef: reference, secretRef: reference })).optional(),
  ports: z.array(z.looseObject({ hostPort: z.int().optional() })).optional(),
  lifecycle: z.looseObject({ postStart: handler, preStop: handler }).optional(),
  livenessProbe: handler,
  readinessProbe: handler,
  startupProbe: handler,
  securityContext: z
    .looseObject({
      privileged: flag,
      procMount: text,
      allowPrivilegeEscalation: flag,
      capabilities: z.looseObject({ add: strings, drop: strings }).optional(),
      ...inherited,
    })
    .optional(),
  volumeMounts: z
    .array(z.looseObject({ name: z.string(), mountPath: z.string(), readOnly: flag, subPath: text, subPathExpr: text }))
    .optional(),
  volumeDevices: z.array(z.looseObject({ name: z.string(), devicePath: z.string() })).optional(),
});

/** The name of any other key is the volume's type. */
const volume = z.looseObject({
  name: z.string(),
  hostPath: z.looseObject({ path: z.string() }).optional(),
  configMap: z.looseObject({ name: text, defaultMode: z.int().optional() }).optional(),
  nfs: z.looseObject({ path: z.string(), readOnly: flag }).optional(),
  persistentVolumeClaim: z.looseObject({ readOnly: flag }).optional(),
  gcePersistentDisk: z.looseObject({ fsType: text, partition: z.int().optional(), readOnly: flag }).optional(),
});

const podSpec = z.looseObject({
  runtimeClassName: text,
  serviceAccountName: text,
  serviceAccount: text,
  hostIPC: flag,
  hostNetwork: flag,
  hostPID: flag,
  hostUsers: flag,
  shareProcessNamespace: flag,
  os: z.looseObject({ name: text }).optional(),
  securityContext: z
    .looseObject({ ...inherited, sysctls: z.array(z.looseObject({ name: z.string() })).optional() })
    .optional(),
  initContainers: z.array(container).optional(),
  containers: z.array(container),
  ephemeralContainers: z.array(container).optional(),
  volumes: z.array(volume).optional(),
});

export const podTemplate = z.object({
  metadata: z.object({ labels: stringMap.optional(), annotations: stringMap.optional() }).optional(),
  spec: podSpec,
});

/** What Pods and controllers have in common, outside the template. */
export const workloadShell = z.object({
  metadata: z.object({ name: text, generateName: text, namespace: text }).optional(),
  spec: z.object({ volumeClaimTemplates: z.array(z.object({ metadata: z.object({ name: z.string() }) })).optional() }),
});

export const ownerReferences = z.array(
  z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string(), controller: flag }),
);

export type Owner = z.infer<typeof ownerReferences>[number];
export type PodSpec = z.infer<typeof podSpec>;
export type Container = z.infer<typeof container>;
export type Volume = z.infer<typeof volume>;
export type VolumeMount = NonNullable<Container["volumeMounts"]>[number];

export interface WorkloadKind {
  kind: string;
  group: string;
  resource: string;
  /** Where the pod template is. A Pod is its own. */
  template: readonly string[];
}

const specTemplate = ["spec", "template"];

export const podKind: WorkloadKind = { kind: "Pod", group: "", resource: "pods", template: [] };

export const workloadKinds: readonly WorkloadKind[] = [
  podKind,
  { kind: "ReplicationController", group: "", resource: "replicationcontrollers", template: specTemplate },
  { kind: "Deployment", group: "apps", resource: "deployments", template: specTemplate },
  { kind: "DaemonSet", group: "apps", resource: "daemonsets", template: specTemplate },
  { kind: "StatefulSet", group: "apps", resource: "statefulsets", template: specTemplate },
  { kind: "ReplicaSet", group: "apps", resource: "replicasets", template: specTemplate },
  { kind: "Job", group: "batch", resource: "jobs", template: specTemplate },
  { kind: "CronJob", group: "batch", resource: "cronjobs", template: ["spec", "jobTemplate", ...specTemplate] },
];
