import { isDeepStrictEqual } from "node:util";
import { cdiPrefix, ownAnnotationPrefix } from "../../schemas/kubernetes/markers.ts";
import type { WorkloadKind } from "../../schemas/kubernetes/workload.ts";
import { isRecord, itemsAt, textAt, valueAt } from "../documents/values.ts";
import { containerLists } from "../workload/workload.ts";

export const judgedPrefixes = [ownAnnotationPrefix, cdiPrefix];

/** What `kubectl rollout restart` sets. A pod can read it, so nothing but a time is harmless there. */
export const restartedAt = "kubectl.kubernetes.io/restartedAt";
export const timestamp =
  "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-][0-9]{2}:[0-9]{2})$";

/** By a partition, its controller makes pods from an earlier template. */
export const statefulSetFields = ["volumeClaimTemplates", "updateStrategy"];

const timestampPattern = new RegExp(timestamp);

/**
 * Whether an update leaves alone all that an allowlist judges or its holder decides. Such an update always passes, so
 * that a workload whose allowlist has gone can still be scaled down, relabelled, and rid of its finalizers.
 */
export function isHarmlessUpdate(kind: WorkloadKind, before: unknown, after: unknown): boolean {
  return keepsPods(kind, before, after) && isDeepStrictEqual(judgedAnnotations(before), judgedAnnotations(after));
}

/** Whether the pod, or the pods that a controller makes, will run as before. The API server lets nothing else that we read change. */
export function keepsPods({ kind, template }: WorkloadKind, before: unknown, after: unknown): boolean {
  if (!isRecord(before)) return false;
  const isSame = (path: readonly string[]) => isDeepStrictEqual(valueAt(before, path), valueAt(after, path));
  if (kind === "Pod") {
    const fields = [...containerLists, "activeDeadlineSeconds"].map((field) => ["spec", field]);
    return [...fields, ...metadataReadBy(before)].every(isSame);
  }
  return (
    (kind !== "StatefulSet" || statefulSetFields.every((field) => isSame(["spec", field]))) &&
    (isSame(template) || isRestart(valueAt(before, template), valueAt(after, template)))
  );
}

function isRestart(before: unknown, after: unknown): boolean {
  const partsOf = (template: unknown) => [
    valueAt(template, ["spec"]),
    fieldsOf(valueAt(template, ["metadata"]), (key) => key !== "annotations"),
    fieldsOf(valueAt(template, ["metadata", "annotations"]), (key) => key !== restartedAt),
  ];
  return (
    timestampPattern.test(textAt(after, ["metadata", "annotations", restartedAt]) ?? "") &&
    isDeepStrictEqual(partsOf(before), partsOf(after))
  );
}

/** The labels and annotations that a pod reads through the downward API. */
function metadataReadBy(pod: unknown): string[][] {
  const variables = containerLists
    .flatMap((list) => itemsAt(pod, ["spec", list]))
    .flatMap((it) => itemsAt(it, ["env"]));
  const files = itemsAt(pod, ["spec", "volumes"])
    .flatMap((volume) => [volume, ...itemsAt(volume, ["projected", "sources"])])
    .flatMap((source) => itemsAt(source, ["downwardAPI", "items"]));
  return [...variables.map((it) => valueAt(it, ["valueFrom"])), ...files].flatMap((source) => {
    const path = textAt(source, ["fieldRef", "fieldPath"]) ?? "";
    const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(path) ?? [];
    return map ? [["metadata", map, ...(key === undefined ? [] : [key])]] : [];
  });
}

function judgedAnnotations(object: unknown): Record<string, unknown> {
  const annotations = valueAt(object, ["metadata", "annotations"]);
  return fieldsOf(annotations, (key) => judgedPrefixes.some((prefix) => key.startsWith(prefix)));
}

function fieldsOf(value: unknown, isWanted: (key: string) => boolean): Record<string, unknown> {
  return Object.fromEntries(Object.entries(isRecord(value) ? value : {}).filter(([key]) => isWanted(key)));
}
