import * as z from "zod";
import { fileRef, generation } from "./catalog.ts";
import { workloadRef } from "./workload-summary.ts";

// A hold keeps a version of a file in force in one cluster, for the workloads that would lose their pass without it.

export const holdCause = z.enum([
  "deleted",
  "emptied",
  "replaced",
  "untrusted",
  "unapproved",
  "unrequested",
  "rebound",
]);
export type HoldCause = z.infer<typeof holdCause>;

const heldWorkload = workloadRef.extend({
  /** Its own template needs the hold. Otherwise only its pods show that, as with an injected sidecar. */
  byTemplate: z.boolean(),
  /** When it was first found to be deleted. */
  goneAt: z.int().optional(),
});
export type HeldWorkload = z.infer<typeof heldWorkload>;

/** The unsigned notes beside a held entry, and the signed settings that it was in force under. Times are the cluster's. */
export const holdNotes = z.object({
  version: z.literal(1),
  cause: holdCause,
  since: z.int(),
  until: z.int(),
  /** The hash of the entry's candidate that is held, if it is not its content. */
  candidate: z.string().optional(),
  /** Those that the workloads need. Both are absent until the cluster's workloads are known. */
  allowlists: z.array(z.string()).optional(),
  workloads: z.array(heldWorkload).optional(),
});
export type HoldNotes = z.infer<typeof holdNotes>;

export const maxWorkloadsListed = 10;

/** The first few of some workloads. */
export const workloadSample = z.object({ count: z.int().nonnegative(), first: z.array(workloadRef) });
export type WorkloadSample = z.infer<typeof workloadSample>;

/** As a cluster reports it. */
export const reportedHold = fileRef.extend({
  /** What a release names it by. An agent that gives none cannot be told to release it. */
  id: z.string().max(32).optional(),
  generation,
  sha256: z.string().optional(),
  cause: holdCause,
  until: z.int().positive().max(Date.UTC(9999, 0)),
  allowlists: z.array(z.string()),
  /** Absent while the cluster cannot tell. */
  workloads: workloadSample.optional(),
});
export type ReportedHold = z.infer<typeof reportedHold>;

/** The holds that one cluster is to end. Each id is of one hold, so this cannot end a later one. */
export const holdRelease = z.object({ cluster: z.string(), generation, holds: z.array(z.string()) });
export type HoldRelease = z.infer<typeof holdRelease>;
