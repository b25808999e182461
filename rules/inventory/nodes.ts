import { records } from "../../schemas/nats/records.ts";
import type { StoredPart } from "../../schemas/records/inventory.ts";
import { unitMs } from "../../schemas/time.ts";
import { append } from "../collections/lists.ts";
import { compareText } from "../text/order.ts";

/** What runs on one node. */
export type NodeInventory = Pick<StoredPart, "cluster" | "node" | "reportedAt" | "counters" | "placements">;

/** Reports come in any order, and from any replica of the gateway. One that a wrong clock misdated shuts out no later one. */
export function isLater(next: StoredPart, stored: StoredPart): boolean {
  const wasMisdated = stored.reportedAt > stored.heardAt + 5 * unitMs.m;
  return wasMisdated
    ? next.heardAt > stored.heardAt
    : (next.reportedAt - stored.reportedAt || next.joinedAt - stored.joinedAt) > 0;
}

/** Puts each node together from its parts, in order. Nodes that have gone, or have long been silent, are left out. */
export function nodesFrom(stored: Iterable<StoredPart>, now: number): NodeInventory[] {
  const byNode = new Map<string, StoredPart[]>();
  for (const part of stored) append(byNode, `${part.cluster} ${part.node}`, part);
  return [...byNode]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([, all]) => {
      const latest = all.reduce((a, b) => (isLater(b, a) ? b : a));
      const { cluster, node, reportedAt, counters, parts } = latest;
      if (parts === 0 || now > records.nodeInventory.expiresAt(latest)) return [];
      const placements = all
        .filter((it) => it.parts === parts)
        .sort((a, b) => a.part - b.part)
        .flatMap((it) => it.placements);
      return { cluster, node, reportedAt, counters, placements };
    });
}
