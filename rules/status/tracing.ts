import { type ClusterTracing, type TracingGroup, tracingRepeatMs } from "../../schemas/records/tracing-status.ts";
import { compareText, unique } from "../text/order.ts";

const maxNamed = 5;

export function currentReports(stored: ClusterTracing | undefined, now: number): ClusterTracing["reports"] {
  return stored?.reports.filter(({ heardAt }) => now - heardAt < 3 * tracingRepeatMs) ?? [];
}

/** Joins the groups that say the same. The largest come first. */
export function mergeGroups(groups: Iterable<TracingGroup>): TracingGroup[] {
  const merged = new Map<string, TracingGroup>();
  for (const group of groups) {
    const key = JSON.stringify([group.mechanisms, group.policies, group.problems]);
    const { nodeCount = 0, enforcedUnseen = 0, nodes = [] } = merged.get(key) ?? {};
    merged.set(key, {
      ...group,
      nodeCount: nodeCount + group.nodeCount,
      enforcedUnseen: enforcedUnseen + group.enforcedUnseen,
      nodes: unique([...nodes, ...group.nodes])
        .sort(compareText)
        .slice(0, maxNamed),
    });
  }
  return [...merged.values()].sort((a, b) => b.nodeCount - a.nodeCount);
}
