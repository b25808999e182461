import * as z from "zod";
import { build, buildId, mostBuildBytes } from "./build.ts";
import { scanCounters } from "./inventory.ts";

// What a node agent and the gateway say to each other. Requests are strict, so these are all that can leave a node.

export const nodeRoutes = { scope: "/v1/node-scope", inventory: "/v1/inventory", builds: "/v1/builds" } as const;

/** Of a node's token. The API server itself accepts no token for it. */
export const gatewayAudience = "hallpass-gateway";

export const longestWaitSeconds = 60;
export const mostBuildsInPod = 100;

const request = z.strictObject({
  version: z.literal(1).default(1),
  /** It is only compared with the credential, which alone says who is asking. */
  node: z.string().optional(),
});

export const scopeRequest = request.extend({
  /** The revision that the node has. The answer waits until there is another. */
  since: z.string().max(64).optional(),
  waitSeconds: z.int().min(0).max(longestWaitSeconds).default(0),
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
  pod: z.string().regex(/^[0-9a-f-]{32,36}$/),
  container: z.string().regex(/^[0-9a-f]{64}$/),
  builds: z.array(buildId).max(mostBuildsInPod),
});

export type RunningContainer = z.infer<typeof runningContainer>;

/** One whole pass. It replaces the last. */
export const inventoryRequest = request.extend({
  counters: scanCounters,
  containers: z.array(runningContainer).max(10_000),
});

export type NodePass = Pick<z.infer<typeof inventoryRequest>, "counters" | "containers">;

/** The builds that the gateway does not have. */
export const inventoryReply = z.object({ missing: z.array(buildId) });

export const buildsRequest = request.extend({
  builds: z.array(
    build.refine((it) => Buffer.byteLength(JSON.stringify(it)) <= mostBuildBytes, "The build is too large."),
  ),
});
