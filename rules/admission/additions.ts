import { matchingAllowlistLabel } from "../../schemas/kubernetes/markers.ts";
import { mismatchesBetween } from "../exact/compare.ts";
import { formatPath } from "../exact/path.ts";
import { fieldsOf, pinnedFieldsOf } from "../exact/pinned.ts";
import { printable, truncateList } from "../text/printable.ts";
import { describeWorkload, requestedAllowlist, type Workload } from "../workload/workload.ts";

/** The fields that we judge in which a pod has more than its controller's template, or something else. No value is given. */
export function additionsTo(template: Workload, pod: Workload): string[] {
  const added = mismatchesBetween(pinnedFieldsOf(template), fieldsOf(pod)).filter(
    ({ path, actual }) =>
      actual !== undefined && !(path[2]?.name === "env" && pod.injectedEnv?.has(path[3]?.name ?? "")),
  );
  const isRelabelled = requestedAllowlist(pod) !== requestedAllowlist(template);
  return [
    ...(isRelabelled ? [`metadata.labels[${matchingAllowlistLabel}]`] : []),
    ...added.map(({ path }) => printable(formatPath(path), 400)),
  ];
}

export function explainAdditions(template: Workload, pod: Workload): string[] {
  const fields = additionsTo(template, pod);
  if (fields.length === 0) return [];
  return [
    `These are not as in the template of ${describeWorkload(template)}, so another webhook has probably added them:`,
    ...truncateList(fields, 20).map((field) => `  ${field}`),
    "List them in the allowlist, or under enforcement.injected in the cluster agent's configuration.",
  ];
}
