import * as z from "zod";
import { gkeApiVersion } from "../kubernetes/markers.ts";
import { documentMetadata } from "../kubernetes/metadata.ts";

// Every object is strict: a misspelt restriction must not become no restriction.

const name = z.string().min(1, "Give a name.");
const path = z.string().min(1, "Give a path.");
const strings = z.array(z.string());
const flag = z.boolean().optional();

const appArmorProfile = z.strictObject({
  type: z.enum(["RuntimeDefault", "Localhost", "Unconfined"]),
  localhostProfile: z.string().optional(),
  localHostProfile: z.string().optional().describe("Another spelling of localhostProfile."),
});

const handler = z.strictObject({ exec: z.strictObject({ command: strings.optional() }).optional() }).optional();
const reference = z
  .strictObject({ name: z.string().optional().describe("Without one, it admits nothing.") })
  .optional();

const containerEntry = z.strictObject({
  name,
  image: z
    .string()
    .min(1, "Give an image, or a pattern.")
    .optional()
    .describe("A repository, a reference or a pattern."),
  command: strings.optional().describe("The container's command must be equal."),
  args: strings.optional().describe("Each of the container's arguments must match one of these."),
  env: z.array(z.strictObject({ name, value: z.string().optional() })).optional(),
  envFrom: z.array(z.strictObject({ configMapRef: reference, secretRef: reference })).optional(),
  lifecycle: z.strictObject({ postStart: handler, preStop: handler }).optional(),
  livenessProbe: handler,
  readinessProbe: handler,
  startupProbe: handler,
  securityContext: z
    .strictObject({
      privileged: flag,
      capabilities: z.strictObject({ add: strings.optional(), drop: strings.optional() }).optional(),
      appArmorProfile: appArmorProfile.optional(),
    })
    .optional(),
  volumeMounts: z
    .array(z.strictObject({ name, mountPath: path, readOnly: flag, subPath: z.string().optional() }))
    .optional(),
  volumeDevices: z.array(z.strictObject({ name, devicePath: path })).optional(),
});

const volumeEntry = z.strictObject({
  name,
  hostPath: z.strictObject({ path }).optional(),
  configMap: z.strictObject({ name: z.string().optional(), defaultMode: z.int32().optional() }).optional(),
  nfs: z.strictObject({ path, readOnly: flag }).optional(),
  persistentVolumeClaim: z.strictObject({ readOnly: flag }).optional(),
  gcePersistentDisk: z
    .strictObject({
      fsType: z.string().optional(),
      partition: z.int32().optional(),
      pdName: z.string().optional().describe("Accepted, and not compared."),
      readOnly: flag,
    })
    .optional(),
});

const matchingCriteria = z.strictObject({
  hostIPC: flag,
  hostNetwork: flag,
  hostPID: flag,
  hostUsers: flag,
  securityContext: z
    .strictObject({
      appArmorProfile: appArmorProfile.optional(),
      fsGroupChangePolicy: z.enum(["OnRootMismatch", "Always"]).optional(),
    })
    .optional(),
  initContainers: z.array(containerEntry).optional(),
  containers: z.array(containerEntry).optional().describe("Only a sidecar allowlist may leave it out."),
  volumes: z.array(volumeEntry).optional(),
});

const imageDigest = z
  .string()
  .regex(/^(sha256:)?[0-9a-fA-F]{64}$/, "Give 64 hex digits, with or without sha256: before them.");

/** The fields beside `metadata`. The resource has no `spec`. */
export const allowlistBody = z.strictObject({
  minGKEVersion: z.string().optional().describe("Kept for GKE. Hallpass does not enforce it."),
  exemptions: strings.optional().describe("The constraints that a matching workload may break."),
  matchingCriteria: matchingCriteria.describe("The most that a matching pod may ask for."),
  containerImageDigests: z
    .array(z.strictObject({ containerName: name, imageDigests: z.array(imageDigest) }))
    .optional()
    .describe("Digests by which a container's image matches, from any repository."),
});

export const workloadAllowlist = z.strictObject({
  apiVersion: z.literal(gkeApiVersion),
  kind: z.literal("WorkloadAllowlist"),
  metadata: documentMetadata,
  ...allowlistBody.shape,
});

export type WorkloadAllowlist = z.infer<typeof workloadAllowlist>;
export type MatchingCriteria = z.infer<typeof matchingCriteria>;
export type ContainerEntry = z.infer<typeof containerEntry>;
export type VolumeEntry = z.infer<typeof volumeEntry>;
export type AppArmorEntry = z.infer<typeof appArmorProfile>;

/** The JSON in `hallpass.io/limits`: for an exemption, the values that it permits. */
export const exemptionLimits = z.record(z.string(), z.array(z.union([z.string(), z.int()])));
export type ExemptionLimits = z.infer<typeof exemptionLimits>;

export const expiryDate = z.iso.date();
export const expiryTime = z.iso.datetime({ offset: true });
