import { createHash } from "node:crypto";
import * as z from "zod";
import { objectName } from "../names.ts";
import { unitMs } from "../time.ts";
import { podUid } from "./runtime-batch.ts";
import { workloadRef } from "./workload-summary.ts";

// What admitted containers have done with their privileges. Each figure is a total since its watch began, so a report
// that is lost or comes twice changes nothing.

/** A node repeats unchanged totals this often. */
export const useRepeatMs = 5 * unitMs.m;
export const maxRunsOnNode = 300;
export const shortIdLength = 12;
export const maxForeignPrograms = 8;
export const maxMountsInPod = 256;
/** Past this many, the count of the nodes that have ever watched a workload is a lower bound. */
export const maxNodesNamed = 100;

const count = z.int().nonnegative();
const moment = z.int().nonnegative().max(Date.UTC(9999, 0));
const access = z.strictObject({ reads: count, writes: count });
export type Access = z.infer<typeof access>;

/** By a capability's name, without `CAP_`. */
const byCapability = z.record(z.string().regex(/^[A-Z_]{1,30}$/), count).refine((it) => Object.keys(it).length <= 64);

const foreignProgram = z.strictObject({ path: z.string().max(300), origin: z.enum(["written", "memory"]) });
export type ForeignProgram = z.infer<typeof foreignProgram>;

const totals = z.strictObject({
  /** Checks that it passed. */
  capabilities: byCapability,
  /** The same, where the kernel asked quietly, which it mostly does when it could go on without. */
  probed: byCapability,
  /** By the `mountPath` of a host mount. */
  mounts: z.record(z.string().max(1024), access).refine((it) => Object.keys(it).length <= maxMountsInPod),
  /** To mounts that the pod does not declare, and which may be its host mounts under other names. */
  elsewhere: access,
  /** What only `privileged` allows: opening the host's devices, mounting, and writing the kernel's settings. */
  devices: count,
  mountings: count,
  kernelSettings: count,
});
export type Totals = z.infer<typeof totals>;

/** One container, from its start or the start of the watch. */
const run = z.strictObject({
  id: z.string().max(shortIdLength),
  totals,
  programs: z.array(foreignProgram).max(maxForeignPrograms),
  since: moment,
  isFromStart: z.boolean(),
  /** It has been restarted, or its pod has ended. */
  isOver: z.boolean(),
});

/** `position` is the container's among those of its pod. It is absent if the pod's status never named it. */
const nodeRun = run.extend({ pod: podUid, position: count.optional() });
export type NodeRun = z.infer<typeof nodeRun>;

/** Why the node's kernel cannot count each of these, if it cannot. */
const lacks = z.strictObject({
  capabilities: z.string().max(600).optional(),
  mounts: z.string().max(600).optional(),
  programs: z.string().max(600).optional(),
});
export type Lacks = z.infer<typeof lacks>;

export const nodeTotals = z.strictObject({ at: moment, lacks, runs: z.array(nodeRun).max(maxRunsOnNode) });
export type NodeTotals = z.infer<typeof nodeTotals>;

/** The pods that a node is to count for. */
export const useAssignment = z.object({
  revision: z.string().max(64),
  pods: z.array(
    z.object({
      uid: podUid,
      hasEnded: z.boolean(),
      /** Each container's id, by its position. It is empty until the container has started. */
      containers: z.array(z.string()),
      hostMounts: z.array(z.string()),
      otherMounts: z.array(z.string()),
    }),
  ),
});
export type UseAssignment = z.infer<typeof useAssignment>;

/** A container with no name may be any of its pod's. */
const namedRun = run.extend({
  workload: workloadRef,
  pod: z.string(),
  container: z.string(),
  allowlists: z.array(z.string()),
});
export type NamedRun = z.infer<typeof namedRun>;

/** `at` is by the node's clock, and `reportedAt` by the gateway's. */
export const useReport = z.object({
  cluster: z.string(),
  node: objectName,
  at: moment,
  reportedAt: moment,
  lacks,
  runs: z.array(namedRun),
  /** The ids of the watched containers that the API server still has. A report of runs that had no room in another has none. */
  live: z.array(z.string()).optional(),
});
export type UseReport = z.infer<typeof useReport>;

/** It outlives the agent's own memory of it, and for an hour the container. */
const foreignRun = namedRun.pick({ id: true, workload: true, container: true, allowlists: true }).extend({
  ...foreignProgram.shape,
  endedAt: z.int().optional(),
});
export type ForeignRun = z.infer<typeof foreignRun>;

export const nodeUse = useReport.extend({ heardAt: z.int(), foreign: z.array(foreignRun) });
export type NodeUse = z.infer<typeof nodeUse>;

/** What outlives the pods of one container of a workload. Each total is the highest that any one of them reached. */
export const useHistory = z.object({
  cluster: z.string(),
  workload: workloadRef,
  container: z.string(),
  allowlists: z.array(z.string()),
  totals,
  from: z.int(),
  until: z.int(),
  longestMs: z.int(),
  nodes: z.array(z.string()),
  /** What has been counted from some container's very start. */
  whole: z.array(z.enum(["capabilities", "mounts"])),
});
export type UseHistory = z.infer<typeof useHistory>;

export function idOfHistory({
  workload: { namespace, kind, name },
  container,
}: Pick<UseHistory, "workload" | "container">): string {
  return createHash("sha256").update(`${namespace}/${kind}/${name} ${container}`).digest("hex").slice(0, 32);
}
