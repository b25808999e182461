import * as z from "zod";
import { build, buildId, functionPart, maxBuildBytes } from "../images/build.ts";
import { objectName } from "../names.ts";
import { scanCounters } from "../records/inventory.ts";
import { containerId, nodeBatch, podUid } from "../records/runtime-batch.ts";
import { nodeTracing } from "../records/tracing-status.ts";
import { nodeTotals } from "../records/use.ts";

// What a node agent and the gateway say to each other. Requests are strict, so these are all that can leave a node.

export const nodeRoutes = {
  scope: "/v1/node-scope",
  inventory: "/v1/inventory",
  builds: "/v1/builds",
  tracing: "/v1/tracing",
  policies: "/v1/policies",
  events: "/v1/events",
  grants: "/v1/grants",
  identity: "/v1/identity",
  use: "/v1/use",
  totals: "/v1/totals",
} as const;

/** Of a node's token. The API server itself accepts no token for it. */
export const gatewayAudience = "hallpass-gateway";

export const maxWaitSeconds = 60;
export const maxBuildsInPod = 100;

const request = z.strictObject({
  version: z.literal(1).default(1),
  /** It is only compared with the credential, which alone says who is asking. */
  node: z.string().optional(),
});

export const scopeRequest = request.extend({
  /** The revision that the node has. The answer waits until there is another. */
  since: z.string().max(64).optional(),
  waitSeconds: z.int().min(0).max(maxWaitSeconds).default(0),
});

/** A node learns no pod's name from it. */
export const scopeReply = z.object({
  version: z.literal(1),
  node: z.string(),
  /** It also changes when one of those pods starts a container. */
  revision: z.string().max(64),
  /** As cgroups spell them. */
  pods: z.array(z.object({ uid: z.string() })),
});

export type ScopeReply = z.infer<typeof scopeReply>;

const runningContainer = z.strictObject({
  pod: podUid,
  container: containerId,
  builds: z.array(buildId).max(maxBuildsInPod),
});

export type RunningContainer = z.infer<typeof runningContainer>;

/** One whole pass. It replaces the last. */
export const inventoryRequest = request.extend({
  counters: scanCounters,
  containers: z.array(runningContainer).max(10_000),
});

export type NodePass = Pick<z.infer<typeof inventoryRequest>, "counters" | "containers">;

export const inventoryReply = z.object({
  /** The builds that the gateway wants. */
  missing: z.array(buildId),
  /** Those of them that it wants with their functions. */
  missingFunctions: z.array(buildId).default([]),
});

export type InventoryReply = z.infer<typeof inventoryReply>;

export const buildsRequest = request.extend({
  builds: z.array(
    build.refine((it) => Buffer.byteLength(JSON.stringify(it)) <= maxBuildBytes, "The build is too large."),
  ),
  /** The parts that those builds name. */
  functions: z.array(functionPart).default([]),
});

export const tracingRequest = scopeRequest.extend({ standing: nodeTracing });

/** Positions in the assignment's list of policies. */
const chosen = z.array(z.int().nonnegative());

/** What a node is to trace. It has no name of a pod, and no policy but by its hash. */
export const tracingAssignment = z.object({
  version: z.literal(1),
  revision: z.string().max(64),
  /** The signed list of the pipeline's keys. */
  keys: z.string().optional(),
  /** The hashes of the signed entries that hold the policies. */
  files: z.array(z.string()),
  policies: z.array(z.string()),
  host: chosen,
  pods: z.array(
    z.object({
      uid: podUid,
      /** One that has opted out is not, and is still enforced on. */
      isObserved: z.boolean(),
      /** Hallpass's own pods are never enforced on. */
      isSpared: z.boolean(),
      /** These select all of its containers, and `some` depend on which it is. */
      all: chosen,
      some: chosen,
      containers: z.array(z.object({ id: containerId, policies: chosen })),
      /** The same by `keyOfContainer`, for the wrapper's sake, where it makes a difference. */
      expected: z.array(z.object({ key: z.string(), policies: chosen })).default([]),
    }),
  ),
});
export type TracingAssignment = z.infer<typeof tracingAssignment>;

export const policiesRequest = request.extend({ files: z.array(z.string().max(64)).max(10_000) });

/** As many of those files as fit. */
export const policiesReply = z.object({ entries: z.array(z.string()) });

export const eventsRequest = request.extend({ batch: nodeBatch });

export const grantsRequest = request;

/** Each pod on the node that asks for a device, in scope or not. */
export const grantsReply = z.object({
  keys: z.string().optional(),
  pods: z.array(
    z.object({
      uid: podUid,
      /** Why it gets none of them. */
      refusal: z.string().optional(),
      containers: z.array(z.object({ key: z.string(), devices: z.array(z.string()) })),
      /** The hashes of the signed entries in which it may find them. `/v1/policies` has those too. */
      files: z.array(z.string()),
    }),
  ),
});
export type Grants = z.infer<typeof grantsReply>;

export const identityRequest = request;
/** Who the gateway takes the caller for. A machine may not read its own Machine, so this is how it learns these. */
export const identityReply = z.object({ node: objectName, pool: z.string().optional() });
export type IdentityReply = z.infer<typeof identityReply>;

export const totalsRequest = request.extend(nodeTotals.shape);
