import * as z from "zod";
import { jsonOrNothing } from "../../../clients/json.ts";
import { collect, inBatches } from "../../../rules/collect.ts";
import { unique } from "../../../rules/text/order.ts";
import { limits } from "../../../schemas/limits.ts";
import { inventoryReply, nodeRoutes } from "../../../schemas/node-api.ts";
import type { Gateway } from "../gateway.ts";
import type { Scope } from "../scope.ts";
import type { Pass } from "./scanner.ts";

/** Tells the gateway of a pass, and then of the builds that it lacks. Nothing is kept, since the next pass repeats it all. */
export async function reportPass(pass: Pass, scope: Pick<Scope, "has">, gateway: Pick<Gateway, "post">): Promise<void> {
  // The scope may have narrowed since the pass began, and may again between two requests.
  const inScope = () => pass.containers.filter(({ pod }) => scope.has(pod));
  const { missing } = await gateway.post(
    nodeRoutes.inventory,
    { counters: pass.counters, containers: inScope() },
    inventoryReply,
  );
  const sizeOf = (id: string) => Buffer.byteLength(pass.builds.get(id) ?? "");
  for (const ids of inBatches(unique(missing), sizeOf, limits.nodeRequestBytes / 4)) {
    const placed = new Set(inScope().flatMap(({ builds }) => builds));
    const builds = collect(ids, (id) => (placed.has(id) ? jsonOrNothing(pass.builds.get(id) ?? "") : undefined));
    if (builds.length > 0) await gateway.post(nodeRoutes.builds, { builds }, z.object({}));
  }
}
