import * as z from "zod";
import { fileRef, generation, recordType, selector } from "./catalog.ts";

// What a cluster tells the pipeline. Each report is signed with the cluster's own key, and may arrive in any order.

export const reportKinds = ["status", "decisions"] as const;
export type ReportKind = (typeof reportKinds)[number];

/** A cluster reports at least this often, and is silent once it has missed three. */
export const reportEveryMs = 30_000;
export const silentAfterMs = 3 * reportEveryMs;

export const mostShards = 256;

const fileState = fileRef.extend({
  /** `Pending` is stored, and not yet loaded by every admission replica. */
  phase: z.enum(["Installed", "Stale", "Failed", "Pending"]),
  /** Of the newest entry that the cluster has heard. */
  generation,
  /** The entry in force, which is older if the newest could not be installed. */
  installed: z.object({ generation, sha256: z.string().optional() }).optional(),
  /** The cluster's own reason. A refusal by the pipeline is in the catalog. */
  error: z.string().optional(),
});
export type FileState = z.infer<typeof fileState>;

/** One share of what a cluster has. A large cluster splits its files and paths between several, by a hash. */
export const statusReport = z
  .object({
    cluster: z.string(),
    generation,
    shard: z.int().nonnegative(),
    shards: z.int().max(mostShards),
    /** What its synchronizers and its settings ask for. */
    follows: z.array(selector),
    files: z.array(fileState),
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

export const admitted = z.object({ ...review, allowlist: z.string() });
export const denied = z.object({
  ...review,
  closest: z.string().optional().describe("The allowlist that was asked for, or else the nearest."),
  differences: z.array(z.string()).describe("The first few. None holds the value of a variable."),
});

/** A mirror pod, which its node runs with or without an allowlist. */
export const staticPod = z.object(review);

export const connection = z.object({
  ...review,
  action: z.string().describe("exec, attach, port-forward or an ephemeral container."),
  permitted: z.boolean(),
  allowlists: z.array(z.string()).describe("The first few that match the pod."),
});

const time = z.iso.datetime();
const decision = z.discriminatedUnion("outcome", [
  admitted.extend({ outcome: z.literal("admitted"), time }),
  denied.extend({ outcome: z.literal("denied"), time }),
  staticPod.extend({ outcome: z.literal("static"), time }),
  connection.extend({ outcome: z.literal("connection"), time }),
]);
export type DecisionRecord = z.infer<typeof decision>;

export const mostDecisions = 200;

export const decisionsReport = z.object({
  cluster: z.string(),
  /** Consumers tell a repeat by this, and never by a header, which any publisher could claim. */
  id: z.uuid(),
  decisions: z.array(decision).max(mostDecisions),
  /** How many it has had to drop since its last batch. */
  dropped: z.int().nonnegative(),
});
export type DecisionsReport = z.infer<typeof decisionsReport>;

export const reports = {
  status: recordType("status-report", statusReport),
  decisions: recordType("decisions-report", decisionsReport),
};
