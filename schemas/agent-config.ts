import * as z from "zod";
import { dnsLabel } from "./names.ts";
import { modes, profileNames } from "./profiles.ts";
import { duration, filePath, natsSettings, port } from "./settings.ts";

const kubernetesSettings = z.strictObject({
  kubeconfig: filePath.optional().describe("Without it, the pod's service account is used."),
  context: z.string().optional(),
  as: z.string().optional().describe("A user to impersonate."),
});
export type KubernetesSettings = z.infer<typeof kubernetesSettings>;

const enforcement = z.strictObject({
  profile: z.enum(profileNames).default("autopilot"),
  mode: z.enum(modes).default("enforce"),
  namespaces: z
    .record(dnsLabel, z.strictObject({ profile: z.enum(profileNames).optional(), mode: z.enum(modes).optional() }))
    .default({}),
});
export type Enforcement = z.infer<typeof enforcement>;

export const clusterAgentConfig = z
  .strictObject({
    version: z.literal(1),
    cluster: dnsLabel.describe("This cluster's name in the pipeline's configuration."),
    rootKey: filePath.describe("The root public key."),
    nats: natsSettings.optional().describe("Sync needs it. Admission uses it only to report its decisions."),
    reportKey: filePath.optional().describe("The private key that signs its reports. Without it, it sends none."),
    namespace: dnsLabel.default("hallpass"),
    serviceAccount: dnsLabel.default("hallpass-cluster-agent"),
    kubernetes: kubernetesSettings.prefault({}),
    enforcement: enforcement.prefault({}),
    admission: z
      .strictObject({
        host: z.string().optional().describe("The address to listen on. Without it, all of them."),
        port: port.default(8443),
        certificate: filePath,
        key: filePath,
        replica: z.string().optional().describe("This replica's name. Without it, the host name."),
      })
      .optional(),
    sync: z
      .strictObject({
        removalGrace: duration.prefault("10m").describe("How long a deleted synchronizer's allowlists stay."),
      })
      .optional(),
  })
  .refine(({ nats, sync, reportKey }) => nats ?? !(sync ?? reportKey), {
    path: ["nats"],
    error: "Add it: sync and reports need NATS.",
  });
export type ClusterAgentConfig = z.infer<typeof clusterAgentConfig>;
export type AdmissionSettings = NonNullable<ClusterAgentConfig["admission"]>;
export type SyncSettings = NonNullable<ClusterAgentConfig["sync"]>;

/** The name under which the API server knows the agent. */
export function agentUser({
  namespace,
  serviceAccount,
}: Pick<ClusterAgentConfig, "namespace" | "serviceAccount">): string {
  return `system:serviceaccount:${namespace}:${serviceAccount}`;
}
