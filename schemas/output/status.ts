import * as z from "zod";
import { admissionHealth } from "../records/admission-health.ts";
import { fileRef } from "../records/catalog.ts";
import { finding } from "../records/findings.ts";
import { approver, missingApprovals } from "../records/signatures.ts";
import { tracingGroup } from "../records/tracing-status.ts";
import { holdStatus, rolloutStatus } from "./rollout.ts";

// What `hallpass status -o json` prints. A later release may add fields, and changes none.

const time = z.iso.datetime();

const imageStatus = z.object({
  container: z.string(),
  image: z.string().nullable(),
  admittedBy: z
    .enum(["name", "unchecked digest", "verified digest", "signed digest"])
    .describe("The weakest of the ways in which the entry admits an image."),
  digests: z.array(z.object({ digest: z.string(), verified: z.boolean(), signedBy: z.string().nullable() })),
});

const installation = z.object({
  cluster: z.string(),
  state: z.enum(["installed", "pending", "stale", "failed", "removing"]),
  generation: z.int().nullable().describe("Of the entry that is in force there."),
  silent: z.boolean().describe("If so, this is only the last that was heard."),
  error: z.string().nullable(),
  heldUntil: time.nullable().describe("The cluster holds an earlier version until then."),
});

const exportStatus = z.object({
  export: z.string(),
  state: z.enum(["exported, unconfirmed", "skipped", "pending", "failed"]),
  notes: z.array(z.string()),
});

const fileStatus = fileRef.extend({
  state: z
    .enum(["verified", "refused", "removed", "delayed"])
    .describe("A removed file is listed while a cluster still has it."),
  generation: z.int(),
  sha256: z.string().nullable().describe("Of the newest upload."),
  bucketVersion: z.string().nullable().describe("The source's own name for the newest upload. In Git, its commit."),
  commit: z.string().nullable().describe("For a Git source, the commit that last changed the file."),
  signedBy: z.string().nullable().describe("The key's id, or the identity, of the first of approvedBy."),
  approvedBy: z.array(approver).describe("Who approved the newest upload, even if it was refused."),
  missingApprovals: missingApprovals.nullable().describe("Whom the newest upload waits for."),
  lastGoodApprovedBy: z.array(approver).describe("For a refused file, who approved its last good version."),
  delay: z.string().nullable().describe("Why a newer version, or newer trust settings, have no verdict yet."),
  problems: z.array(z.string()),
  warnings: z.array(z.string()),
  allowlists: z
    .array(z.object({ name: z.string(), expiresAt: time.nullable(), images: z.array(imageStatus) }))
    .describe("For a refused file, those of its last good version."),
  policies: z.array(z.string()).describe("The names of its tracing policies, and the kinds of its CDI specs."),
  rollout: rolloutStatus.nullable().describe("Null unless a version is rolling out, or was undone."),
  clusters: z.array(installation).describe("Each that has the file, or should."),
  exports: z.array(exportStatus),
});

const clusterSummary = z.object({
  name: z.string(),
  group: z.string().nullable(),
  state: z.enum(["reporting", "silent", "never reported"]),
  heardAt: time.nullable(),
  installed: z.int(),
  behind: z.int().describe("Files that it should have, and has not in their newest version."),
  admission: admissionHealth.nullable().describe("Null if the cluster has not said."),
  notObserved: z
    .object({ count: z.int(), pods: z.array(z.string()) })
    .describe("Pods that need an allowlist, and have opted out."),
  tracing: z.array(tracingGroup).describe("Its nodes that trace, in groups that say the same."),
  problem: z.string().nullable(),
});

const revocationStatus = z.object({
  target: z.string(),
  lifted: z.boolean().describe("A lifted one is listed while a cluster still obeys it."),
  reason: z.string(),
  by: z.string(),
  at: time,
  tags: z.array(z.string()).describe("The tags that are known to lead to a revoked image, and are refused too."),
  kept: z.boolean().describe("Whether it is in the archive's bucket."),
  unconfirmed: z.array(z.object({ cluster: z.string(), why: z.string() })),
  podCount: z.int().describe("Pods that need an allowlist, and still run on what was revoked."),
  pods: z
    .array(z.object({ cluster: z.string(), namespace: z.string(), name: z.string(), admittedBy: z.array(z.string()) }))
    .describe("The first few in each cluster, with the allowlists that would admit them again."),
  podsUnknownIn: z.array(z.string()).describe("Clusters that obey it, and cannot tell whether pods run on it."),
  matchesNothing: z
    .boolean()
    .optional()
    .describe("From revoke: no allowlist or pod is known to have the name or the digest."),
});

export type RevocationStatus = z.infer<typeof revocationStatus>;

const wrongClock = z.object({
  of: z
    .enum(["worker", "cluster", "command", "catalog"])
    .describe("With catalog, a worker has left records that are dated ahead."),
  name: z.string().nullable().describe("The worker's host, or the cluster."),
  aheadMs: z.int().describe("Of NATS's clock. It is negative for a clock that is behind."),
  seenAt: time,
  message: z.string(),
});
export type WrongClock = z.infer<typeof wrongClock>;

export const fleetStatus = z.object({
  files: z.array(fileStatus),
  clusters: z.array(clusterSummary),
  expiring: z.array(fileRef.extend({ allowlist: z.string(), expiresAt: time, expired: z.boolean() })),
  revocations: z.array(revocationStatus),
  holds: z.array(holdStatus),
  findings: z.array(finding),
  findingsApart: z.array(finding).describe("Those in namespaces that are only audited, and of static pods."),
  findingGaps: z
    .array(z.object({ cluster: z.string(), why: z.string() }))
    .describe("What the findings cannot speak for."),
  clocks: z.array(wrongClock).describe("Those that were 30 s or more from NATS's in the last hour."),
  certificates: z
    .array(z.object({ expiresAt: time, message: z.string() }))
    .describe("Those of NATS's servers that near their end."),
  sourceProblems: z
    .array(z.object({ source: z.string(), message: z.string() }))
    .describe("Sources that the workers could not read when they last tried. Their files stay as they were."),
  archiveProblem: z.string().nullable(),
  deadLetters: z.int(),
  pipelineProblem: z.string().nullable(),
});

export type FleetStatus = z.infer<typeof fleetStatus>;
export type FileSummary = z.infer<typeof fileStatus>;
export type ClusterSummary = z.infer<typeof clusterSummary>;
export type ImageStatus = z.infer<typeof imageStatus>;
export type Installation = z.infer<typeof installation>;
export type ExportStatus = z.infer<typeof exportStatus>;

const pastGrant = fileRef.extend({
  allowlist: z.string().nullable().describe("Null for a version that a cluster had, and the archive lacks."),
  sha256: z.string().nullable(),
  bucketVersion: z.string().nullable(),
  signedBy: z.string().nullable(),
  approvedBy: z.array(approver),
  publishedAt: time.nullable(),
  clusters: z.array(z.string()).describe("Where it was in force. With none, it was only published."),
  document: z.unknown().describe("The allowlist itself."),
});

/** What `hallpass status --at TIME -o json` prints. */
export const pastStatus = z.object({
  at: time,
  grants: z.array(pastGrant),
  revocations: z.array(z.object({ target: z.string(), reason: z.string(), by: z.string(), at: time })),
  clusters: z.array(z.object({ name: z.string(), reportedAt: time.describe("Its last word before then.") })),
});

export type PastStatus = z.infer<typeof pastStatus>;
export type PastGrant = z.infer<typeof pastGrant>;
