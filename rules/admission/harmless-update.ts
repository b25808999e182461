import { isDeepStrictEqual } from "node:util";
import { ownAnnotationPrefix } from "../../schemas/markers.ts";
import type { WorkloadKind } from "../../schemas/workload.ts";
import { isRecord, valueAt } from "../documents/values.ts";
import { containerLists } from "../workload/workload.ts";

/**
 * Whether an update leaves alone all that an allowlist judges. Such an update always passes, so that a workload
 * whose allowlist has gone can still be scaled down, relabelled, and rid of its finalizers.
 */
export function isHarmlessUpdate(kind: WorkloadKind, before: unknown, after: unknown): boolean {
  if (!isRecord(before)) return false;
  return (
    judgedPaths(kind).every((path) => isDeepStrictEqual(valueAt(before, path), valueAt(after, path))) &&
    isDeepStrictEqual(ownAnnotations(before), ownAnnotations(after))
  );
}

/** The API server lets nothing else that we read change. */
export function judgedPaths({ kind, template }: WorkloadKind): (readonly string[])[] {
  return kind === "Pod" ? containerLists.map((list) => ["spec", list]) : [template, ["spec", "volumeClaimTemplates"]];
}

function ownAnnotations(object: unknown): Record<string, unknown> {
  const annotations = valueAt(object, ["metadata", "annotations"]);
  const entries = isRecord(annotations) ? Object.entries(annotations) : [];
  return Object.fromEntries(entries.filter(([key]) => key.startsWith(ownAnnotationPrefix)));
}
