import type { Placement } from "../../schemas/records/inventory.ts";
import { isoTime } from "../../schemas/time.ts";
import { compareText, unique } from "../text/order.ts";
import type { NodeInventory } from "./nodes.ts";

/** One build, in one container of a workload, in all of that workload's pods that run it from the same image. */
export interface InventoryItem {
  cluster: string;
  namespace: string;
  /** The top of the pods' chain of controllers. */
  workload: { kind: string; name: string };
  container: string | null;
  image: string | null;
  imageDigest: string | null;
  allowlists: string[];
  build: string;
  pods: { name: string; owners: Placement["owners"]; node: string; reportedAt: string }[];
}

export function itemsIn(nodes: readonly NodeInventory[], isWanted: (placement: Placement) => boolean): InventoryItem[] {
  const items = new Map<string, InventoryItem>();
  for (const { cluster, node, reportedAt, placements } of nodes) {
    for (const placement of placements.filter(isWanted)) {
      const { namespace, pod, owners, allowlists, container = null, image = null, imageDigest = null } = placement;
      const workload = owners.at(-1) ?? { kind: "Pod", name: pod };
      const place = { cluster, namespace, workload, container, image, imageDigest };
      const sortKey = [cluster, namespace, workload.name, workload.kind, container, image, imageDigest];
      for (const build of placement.builds) {
        const key = JSON.stringify([...sortKey, build]);
        const item = items.get(key) ?? { ...place, allowlists: [], build, pods: [] };
        item.allowlists = unique([...item.allowlists, ...allowlists]);
        item.pods.push({ name: pod, owners, node, reportedAt: isoTime(reportedAt) });
        items.set(key, item);
      }
    }
  }
  return [...items].sort(([a], [b]) => compareText(a, b)).map(([, item]) => item);
}
