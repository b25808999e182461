import { records } from "../../schemas/nats/records.ts";
import { inventoryRepeatMs, type StoredPart } from "../../schemas/records/inventory.ts";
import { unitMs } from "../../schemas/time.ts";
import { append } from "../collections/lists.ts";
import { compareText } from "../text/order.ts";
import { pluralize, truncateList } from "../text/printable.ts";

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

/** What one cluster's inventory cannot speak for. By its census, at least `busyNodes` have pods. */
export function inventoryGaps(nodes: readonly NodeInventory[], busyNodes: number, now: number): string[] {
  const heard = nodes.filter(({ reportedAt }) => now < reportedAt + 3 * inventoryRepeatMs).length;
  const partial = nodes.filter(({ counters }) => counters.unreadable > 0).map(({ node }) => node);
  const silent =
    heard === 0
      ? "no node reports its programs"
      : `the programs of ${pluralize(busyNodes - heard, "node")} are not reported`;
  return [
    heard < Math.max(1, busyNodes) ? silent : [],
    partial.length > 0 ? `some processes could not be read on ${truncateList(partial, 5).join(", ")}` : [],
  ].flat();
}
