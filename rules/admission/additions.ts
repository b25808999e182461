import { canonicalJson, isRecord, valueAt } from "../documents/values.ts";
import { abridged, printable } from "../text/printable.ts";
import type { Workload } from "../workload/workload.ts";
import { describeWorkload } from "../workload/workload.ts";

/** What the API server itself fills in for a Pod, and not for a template. */
const defaulted = new Set(["serviceAccountName", "serviceAccount"]);

/** The fields in which a pod has more than its controller's template, or something else. No value is given. */
export function additionsTo(template: Workload, pod: Workload): string[] {
  const isExpected = (field: string) =>
    defaulted.has(field) ||
    (pod.spec.hostNetwork && field.endsWith(".ports")) ||
    pod.injectedEnv?.has(/\.env\[(.*)\]$/.exec(field)?.[1] ?? "");
  return differingFields(template.spec, pod.spec, "").filter((field) => !isExpected(field));
}

function differingFields(before: unknown, after: unknown, field: string): string[] {
  if (after === undefined) return [];
  if (isRecord(after)) {
    return Object.keys(after).flatMap((key) =>
      differingFields(valueAt(before, [key]), after[key], field ? `${field}.${printable(key)}` : key),
    );
  }
  if (!Array.isArray(after) || !after.every((item) => nameOf(item) !== undefined)) {
    return canonicalJson(before ?? null) === canonicalJson(after) ? [] : [field];
  }
  const earlier = new Map((Array.isArray(before) ? before : []).map((item) => [nameOf(item), item]));
  return after.flatMap((item) => {
    const itemField = `${field}[${printable(nameOf(item) ?? "")}]`;
    return earlier.has(nameOf(item)) ? differingFields(earlier.get(nameOf(item)), item, itemField) : itemField;
  });
}

/** One volume may be mounted twice, so a mount is known by its path. */
function nameOf(item: unknown): string | undefined {
  const name = valueAt(item, ["mountPath"]) ?? valueAt(item, ["name"]);
  return typeof name === "string" ? name : undefined;
}

export function explainAdditions(template: Workload, pod: Workload): string[] {
  const fields = additionsTo(template, pod);
  if (fields.length === 0) return [];
  return [
    `These are not as in the template of ${describeWorkload(template)}, so another webhook has probably added them:`,
    ...abridged(fields, 20).map((field) => `  ${field}`),
    "List them in the allowlist, or under enforcement.injected in the cluster agent's configuration.",
  ];
}
