import * as z from "zod";
import { build, buildId, functionPart } from "../images/build.ts";
import { objectName } from "../names.ts";
import { unitMs } from "../time.ts";

// What the gateway tells the pipeline of a cluster's nodes, and what the pipeline keeps.

/** The gateway repeats an unchanged node this often, for as long as the node reports. */
export const inventoryRepeatMs = 5 * unitMs.m;

/** A node that was deleted while no gateway ran is known only by its silence. */
export const nodeRetentionMs = unitMs.d;

export const maxNodeParts = 32;

const count = z.int().nonnegative();

/** Processes in the node's last pass. */
export const scanCounters = z.strictObject({
  scanned: count,
  /** In no pod, or in one outside the scope. */
  filtered_scope: count,
  filtered_infra: count,
  unreadable: count,
});

type ScanCounters = z.infer<typeof scanCounters>;

export function noProcesses(): ScanCounters {
  return { scanned: 0, filtered_scope: 0, filtered_infra: 0, unreadable: 0 };
}

/** A container that runs at least one build. */
const placement = z.object({
  namespace: z.string(),
  pod: z.string(),
  /** The pod's controller, that one's controller, and so on. */
  owners: z.array(z.object({ kind: z.string(), name: z.string() })),
  /** Those that admit the pod now, or else last did. An ordinary pod has none. */
  allowlists: z.array(z.string()),
  /** These three are absent until the pod's status names the container. */
  container: z.string().optional(),
  image: z.string().optional(),
  imageDigest: z.string().optional(),
  builds: z.array(buildId),
});

export type Placement = z.infer<typeof placement>;

/** One share of what runs on a node. A node with no parts has been deleted. */
const nodePart = z.object({
  node: objectName,
  /** When the gateway heard the node. */
  reportedAt: z.int().positive().max(Date.UTC(9999, 0)),
  /** When it joined that to the cluster's pods, which it does again as they change. */
  joinedAt: z.int(),
  part: count.max(maxNodeParts - 1),
  parts: count.max(maxNodeParts),
  counters: scanCounters,
  placements: z.array(placement),
});

export type NodePart = z.infer<typeof nodePart>;

export const inventoryReport = z.object({
  cluster: z.string(),
  nodes: z.array(nodePart),
  builds: z.array(build),
  functions: z.array(functionPart).optional(),
});

export const storedPart = nodePart.extend({ cluster: z.string(), heardAt: z.int() });

export type StoredPart = z.infer<typeof storedPart>;

export const storedBuild = z.object({ build, storedAt: z.int() });

export const storedFunctions = z.object({ part: functionPart, storedAt: z.int() });
