import * as z from "zod";
import { profileNames } from "../kubernetes/profiles.ts";
import { podTemplate } from "../kubernetes/workload.ts";
import { admissionHealth } from "./admission-health.ts";
import { fileRef, generation, selector } from "./catalog.ts";
import { reportedHold } from "./holds.ts";

// What a cluster tells the pipeline. Each report is signed with the cluster's own key, and may arrive in any order.

/** A cluster reports at least this often, and is silent once it has missed three. */
export const reportEveryMs = 30_000;
export const silentAfterMs = 3 * reportEveryMs;

export const maxShards = 256;

const fileState = fileRef.extend({
  /** `Pending` is stored, and not yet loaded by every admission replica. */
  phase: z.enum(["Installed", "Stale", "Failed", "Pending"]),
  /** Of the newest entry that the cluster has heard. */
  generation,
  /** The entry in force, which is older if the newest could not be installed. */
  installed: z.object({ generation, sha256: z.string().optional() }).optional(),
  /** The cluster's own reason. A refusal by the pipeline is in the catalog. */
  error: z.string().optional(),
  /** Why it will not take the newest candidate, which it says whether or not that has reached its wave. */
  objection: z.object({ sha256: z.string(), why: z.string() }).optional(),
  /** How release 0.1.0 reports a hold, which was always of a deleted file. */
  heldUntil: z.int().positive().max(Date.UTC(9999, 0)).optional(),
});
export type FileState = z.infer<typeof fileState>;

export const maxPodsListed = 100;

/** A revocation, or its lifting, that every admission replica obeys. */
const appliedRevocation = z.object({
  target: z.string(),
  generation,
  lifted: z.boolean(),
  /** How many pods still run on what was revoked. It is absent while the cluster cannot tell. */
  podCount: z.int().optional(),
  /** The first few, each with the allowlists that would admit it again. */
  pods: z.array(z.object({ namespace: z.string(), name: z.string(), admittedBy: z.array(z.string()) })),
});

export type AppliedRevocation = z.infer<typeof appliedRevocation>;

/** One share of what a cluster has. A large cluster splits its files and paths between several, by a hash. */
export const statusReport = z
  .object({
    cluster: z.string(),
    generation,
    /** By the API server's clock, which the agent goes by, and how far its own machine's is ahead of that. */
    sentAt: z.int().optional(),
    machineAheadMs: z.int().optional(),
    /** The highest generations that it has heard of its settings, and of each source's index and deleted files. */
    heard: z.object({ settings: z.int(), sources: z.array(z.object({ source: z.string(), generation })) }).optional(),
    shard: z.int().nonnegative(),
    shards: z.int().max(maxShards),
    /** What its synchronizers and its settings ask for. */
    follows: z.array(selector),
    files: z.array(fileState),
    holds: z.array(reportedHold).default([]),
    revocations: z.array(appliedRevocation).default([]),
    /** The first few pods that need an allowlist, and have opted out of being observed. */
    unobserved: z.object({ count: z.int(), pods: z.array(z.string()) }).optional(),
    admission: admissionHealth.optional(),
    /** The pipeline keys that signed what it has stored. */
    signers: z.array(z.string()),
    /** Why it can install nothing. */
    problem: z.string().optional(),
  })
  .refine(({ shard, shards }) => shard < shards);
export type StatusReport = z.infer<typeof statusReport>;

const review = {
  workload: z.object({ kind: z.string(), namespace: z.string(), name: z.string() }),
  user: z.string().optional().describe("Who made the request."),
  mode: z.string().describe("The namespace's mode. A denial blocks the workload only in enforce."),
  needs: z.array(z.string()).describe("The exemptions that the workload needs."),
};

/** The upload that an allowlist came from. */
const origin = fileRef.extend({
  generation: z.int(),
  sha256: z.string().optional().describe("Of the uploaded file."),
  bucketVersion: z.string().describe("The object's version, or in a bucket that keeps none, its ETag."),
  signedBy: z.string().optional().describe("The id of the key, or the identity, that signed the file."),
  approvedBy: z.array(z.string()).optional().describe("The names of all its approvers."),
});

export type Origin = z.infer<typeof origin>;

const grant = origin.partial().extend({ allowlist: z.string() });

export type Grant = z.infer<typeof grant>;

const grants = z.array(grant).default([]).describe("Each allowlist that had a say, and its upload.");

/** What an allowlist would have to admit. It holds no variable's value. */
export const shape = podTemplate.extend({
  exact: z.boolean().optional().describe("Whether it has every field that an exact allowlist pins."),
  profile: z.enum(profileNames),
  owner: z.object({ kind: z.string(), name: z.string() }).optional(),
});

export type Shape = z.infer<typeof shape>;

export const admitted = z.object({
  ...review,
  allowlist: z.string(),
  grants,
  serviceAccount: z.string().optional().describe("The account that its pods run as."),
  images: z.array(z.string()).default([]).describe("As its containers name them, each once."),
});
export const denied = z.object({
  ...review,
  closest: z.string().optional().describe("The allowlist that was asked for, or else the nearest."),
  differences: z.array(z.string()).describe("The first few. None holds the value of a variable."),
  shape: shape.optional().describe("In warn and audit, unless it is too large."),
});

/** A mirror pod, which its node runs with or without an allowlist. */
export const staticPod = z.object(review);

export const connection = z.object({
  ...review,
  action: z.string().describe("exec, attach, port-forward or an ephemeral container."),
  permitted: z.boolean(),
  allowlists: z.array(z.string()).describe("The first few that match the pod."),
  grants,
});

export const breakGlass = z.object({
  ...review,
  group: z.string().describe("The group that let the request through."),
  action: z.string().describe("create, update, or as for a connection."),
});

const time = z.iso.datetime();
/** A controller's new pod can go to two webhooks, and so to two replicas. Both decisions then have its UID. */
const podUid = z.string().optional();
const decision = z.discriminatedUnion("outcome", [
  admitted.extend({ outcome: z.literal("admitted"), time, podUid }),
  denied.extend({ outcome: z.literal("denied"), time, podUid }),
  staticPod.extend({ outcome: z.literal("static"), time }),
  connection.extend({ outcome: z.literal("connection"), time }),
  breakGlass.extend({ outcome: z.literal("break-glass"), time }),
]);
export type DecisionRecord = z.infer<typeof decision>;

export const maxDecisions = 200;

export const decisionsReport = z.object({
  cluster: z.string(),
  /** Consumers tell a repeat by this, and never by a header, which any publisher could claim. */
  id: z.uuid(),
  decisions: z.array(decision).max(maxDecisions),
  /** How many it has had to drop since its last batch. */
  dropped: z.int().nonnegative(),
});
export type DecisionsReport = z.infer<typeof decisionsReport>;
