import { matchingAllowlistLabel } from "../../schemas/markers.ts";
import { isRecord } from "../documents/values.ts";
import { requestedAllowlist } from "../matching/containers.ts";
import { abridged, printable } from "../text/printable.ts";
import { appArmorAnnotation } from "../workload/app-armor.ts";
import { describeWorkload, type Workload } from "../workload/workload.ts";

/** The fields that we judge in which a pod has more than its controller's template, or something else. No value is given. */
export function additionsTo(template: Workload, pod: Workload): string[] {
  const fields: string[] = [];
  compare(template.spec, pod.spec, () => "", fields);
  const hasLegacyAppArmor = Object.keys(template.annotations).some((key) => key.startsWith(appArmorAnnotation));
  // The API server itself fills these in for a Pod, and not for a template.
  const isExpected = (field: string) =>
    field.startsWith("serviceAccount") ||
    (pod.spec.hostNetwork && field.endsWith(".ports")) ||
    (hasLegacyAppArmor && field.includes(".appArmorProfile")) ||
    pod.injectedEnv?.has(/\.env\[(.*)\]$/.exec(field)?.[1] ?? "");
  const isRelabelled = requestedAllowlist(pod) !== requestedAllowlist(template);
  return [
    ...(isRelabelled ? [`metadata.labels[${matchingAllowlistLabel}]`] : []),
    ...fields.filter((field) => !isExpected(field)),
  ];
}

/** Nearly all is the same, so a field's name is put together only when it is not. */
function compare(before: unknown, after: unknown, field: () => string, found: string[]): void {
  if (after === before || after === undefined) return;
  if (isRecord(after)) {
    const earlier = isRecord(before) ? before : {};
    for (const key in after) {
      if (after[key] !== earlier[key])
        compare(earlier[key], after[key], () => `${field()}${field() && "."}${printable(key)}`, found);
    }
  } else if (Array.isArray(after) && after.every(nameOf)) {
    const earlier: unknown[] = Array.isArray(before) ? before : [];
    let byName: Map<unknown, unknown> | undefined;
    for (const [at, item] of after.entries()) {
      const [name, itemField] = [nameOf(item), () => `${field()}[${printable(nameOf(item) ?? "")}]`];
      if (nameOf(earlier[at]) !== name) byName ??= new Map(earlier.map((it) => [nameOf(it), it]));
      const counterpart = byName ? byName.get(name) : earlier[at];
      if (counterpart) compare(counterpart, item, itemField, found);
      else found.push(itemField());
    }
  } else if (JSON.stringify(before) !== JSON.stringify(after)) found.push(field());
}

/** One volume may be mounted twice, so a mount is known by its path. */
function nameOf(item: unknown): string | undefined {
  const name = isRecord(item) && (item.mountPath ?? item.name);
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
