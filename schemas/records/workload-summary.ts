import * as z from "zod";
import { unitMs } from "../time.ts";
import { fileRef } from "./catalog.ts";

// A cluster's count of its privileged workloads. It comes from the API server alone, so it needs no node agent.

/** An unchanged workload summary is sent again this often. */
export const workloadSummaryRepeatMs = 5 * unitMs.m;
export const maxSummaryParts = 64;
/** How long a workload counts as a user of its allowlist after its last pod has gone. */
export const departedRetentionMs = 30 * unitMs.d;

export const workloadRef = z.object({ namespace: z.string(), kind: z.string(), name: z.string() });
export type WorkloadRef = z.infer<typeof workloadRef>;

/** The entry that a container matched. */
const matchedEntry = fileRef.extend({
  allowlist: z.string(),
  /** Of the uploaded file. */
  sha256: z.string(),
  list: z.enum(["initContainers", "containers"]),
  position: z.int().nonnegative(),
});
export type MatchedEntry = z.infer<typeof matchedEntry>;

const countedContainer = z.object({
  name: z.string(),
  image: z.string(),
  pass: matchedEntry.optional(),
  /** Whether the entry lists the image's digest. */
  isPinned: z.boolean(),
  /** The digests that its nodes say it runs as. If it is pinned, only those that the entry does not account for. */
  runsAs: z.array(z.string()),
  privileged: z.boolean(),
  adds: z.array(z.string()),
  drops: z.array(z.string()),
  /** `sharesBack` is Bidirectional propagation, which Kubernetes gives only to a privileged container. */
  mounts: z.array(
    z.object({ name: z.string(), mountPath: z.string(), readOnly: z.boolean(), sharesBack: z.boolean() }),
  ),
});
export type CountedContainer = z.infer<typeof countedContainer>;

/** Those pods of one workload that have the same standing and containers. */
const countedWorkload = z.object({
  workload: workloadRef,
  pods: z.int().nonnegative(),
  /** Those that have started a container. */
  started: z.int().nonnegative(),
  needs: z.array(z.string()),
  /** Admission does not stop these. */
  apart: z.enum(["audit", "static"]).optional(),
  /** Those that admit it, or else last did. */
  allowlists: z.array(z.string()),
  /** Why it has no current one. */
  lapse: z.string().optional(),
  containers: z.array(countedContainer),
});
export type CountedWorkload = z.infer<typeof countedWorkload>;

export const workloadSummaryPart = z.object({
  cluster: z.string(),
  /** The same in all the parts of one workload summary. */
  madeAt: z.int().positive().max(Date.UTC(9999, 0)),
  part: z
    .int()
    .nonnegative()
    .max(maxSummaryParts - 1),
  parts: z.int().positive().max(maxSummaryParts),
  /** Workloads for which there was no room. */
  omitted: z.int().nonnegative(),
  /** How many nodes have started those workloads' pods. */
  nodes: z.int().nonnegative().optional(),
  workloads: z.array(countedWorkload),
});
export type WorkloadSummaryPart = z.infer<typeof workloadSummaryPart>;

const departed = countedWorkload.extend({ leftAt: z.int() });
export type Departed = z.infer<typeof departed>;

/** `departed` were admitted, and were in an earlier report of this part. */
export const storedWorkloadSummary = workloadSummaryPart.extend({ heardAt: z.int(), departed: z.array(departed) });
export type StoredWorkloadSummary = z.infer<typeof storedWorkloadSummary>;
