import * as z from "zod";
import { admissionHealth } from "./admission-health.ts";
import { imageTag, maxLearnedTags } from "./revocation.ts";

// What the cluster agent keeps in its own namespace.

/** A synchronizer that wants a file, or did until it was deleted. */
const claim = z.object({ name: z.string(), uid: z.string(), deletedAt: z.int().optional() });
export type Claim = z.infer<typeof claim>;

/** The unsigned notes beside a file's signed entry. They can keep a file out, and never let one in. */
export const fileNotes = z.object({
  version: z.literal(1),
  source: z.string(),
  path: z.string(),
  /** The highest generation seen, and the key that signed it. Nothing lower is obeyed while that key is trusted. */
  floor: z.object({ generation: z.int(), keyId: z.string() }).optional(),
  claims: z.array(claim),
  /** Allowlists that the newest upload meant to install and did not. */
  failedNames: z.array(z.string()),
  /** The hash of the entry's candidate that is installed. It counts only once that has reached the cluster's wave. */
  candidate: z.string().optional(),
  /** When the file was first found to be gone, by the cluster's clock. */
  goneAt: z.int().optional(),
  /** Release 0.1.0 kept a deleted file's hold here. Sync moves it to a Secret of its own. */
  hold: z.object({ since: z.int(), until: z.int(), allowlists: z.array(z.string()).optional() }).optional(),
});
export type FileNotes = z.infer<typeof fileNotes>;

/** A revoked allowlist as it was, to know its pods by. It is unsigned, and so admits nothing. */
export const revokedAllowlist = z.object({
  version: z.literal(1),
  document: z.unknown(),
  /** Its earlier versions that were held. */
  held: z.array(z.unknown()).optional(),
});

/** The tags that a cluster has found to lead to a revoked image. They are unsigned, and can only keep a pod out. */
export const learnedTags = z.object({
  version: z.literal(1),
  /** The `at` of the revocation that they were found under. A later lifting ends them. */
  revokedAt: z.int(),
  tags: z.array(z.string().regex(imageTag)).max(maxLearnedTags),
});
export type LearnedTags = z.infer<typeof learnedTags>;

/** The privileged controllers that people have sent to `kube-system`, as `KIND/NAME`, oldest first. */
export const enforcedWorkloads = z.object({ version: z.literal(1), workloads: z.array(z.string()) });

/** How far an admission replica has got, as it tells the sync role on its Lease. */
export const replicaProgress = z.object({
  version: z.literal(1),
  /** It has loaded every Secret written up to this resource version. */
  loaded: z.string().regex(/^\d+$/),
  /** Secrets that it could not verify or compile, or `all` when they are too many to list. */
  rejected: z.union([z.array(z.string()), z.literal("all")]),
  /** It has made the webhooks obey every revocation up to this resource version, so that those hold in an outage. */
  registered: z.string().regex(/^\d+$/).optional(),
  health: admissionHealth.optional(),
  /** Absent in a process that has no use for NATS. */
  natsConnected: z.boolean().optional(),
});
export type ReplicaProgress = z.infer<typeof replicaProgress>;

/** Admission's own certificates, oldest first. Each is its own authority. */
export const servingCertificates = z.object({
  version: z.literal(1),
  certificates: z.array(
    z.object({
      certificate: z.string(),
      key: z.string(),
      host: z.string(),
      madeAt: z.int(),
      expiresAt: z.int(),
      /** When the webhook configuration was first seen to trust it. */
      trustedAt: z.int().optional(),
    }),
  ),
});
export type ServingCertificate = z.infer<typeof servingCertificates>["certificates"][number];

/** The Leases by which replicas choose who syncs, who registers the webhooks, and who renews the gateway's certificate. */
export const leaderLeases = {
  sync: "hallpass-sync",
  webhooks: "hallpass-webhooks",
  gateway: "hallpass-gateway",
} as const;

/** The Secret of the gateway's own certificates, and the ConfigMap from which nodes get them, as `ca.crt`. */
export const gatewayObjects = { secret: "hallpass-gateway-serving", bundle: "hallpass-gateway-ca" } as const;
