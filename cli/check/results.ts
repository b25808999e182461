import { type Decision, decide, expiryWarnings } from "../../rules/admission/decide.ts";
import { mismatchesOf } from "../../rules/admission/explain.ts";
import { gkeWarnings } from "../../rules/admission/gke-warnings.ts";
import { deviceWarnings } from "../../rules/cdi/warnings.ts";
import type { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import type { Family } from "../../rules/owners/families.ts";
import { sayOnceInFull, unplacedWarning, type Warning } from "../../rules/text/warnings.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { SarifResult } from "../output/sarif.ts";
import type { InputWorkload } from "../workloads/read.ts";

export interface Result extends InputWorkload {
  decision: Decision;
  /** In the preview of a change: the decision with the allowlists that the cluster has now. */
  before?: Decision;
  /** Whether it makes the verdict negative. */
  fails: boolean;
  warnings: Warning[];
}

/** `present` is what the cluster has now, in the preview of a change. */
export function judge(
  inputs: InputWorkload[],
  allowlists: AllowlistIndex,
  present: AllowlistIndex | undefined,
  now: number,
): Result[] {
  let sidecars: AllowlistIndex | undefined;
  return inputs.map((input) => {
    const { workload, profile, revision } = input;
    // An allowlist for a whole pod would match these containers alone, and no pod that they are added to.
    if (workload.custom?.isSidecar) sidecars ??= allowlists.rebuilt((all) => all.filter(({ terms }) => terms.sidecar));
    const usable = (workload.custom?.isSidecar && sidecars) || allowlists;
    const decision = decide(workload, { profile, allowlists: usable }, now);
    const before = present && decide(workload, { profile, allowlists: present }, now);
    // A change answers only for what it breaks. But a cluster's first allowlists are meant to cover all that runs.
    const isAnswerable = !before || before.allowed || (present?.size === 0 && revision === undefined);
    const warnings = decision.allowed
      ? [
          ...expiryWarnings(decision, now),
          ...gkeWarnings(workload, decision, usable),
          ...deviceWarnings(workload).map((it) => unplacedWarning(it)),
        ]
      : [];
    return { ...input, decision, before, fails: !decision.allowed && isAnswerable, warnings };
  });
}

export const isLive = ({ revision }: Result) => revision === undefined;
export const isRefused = ({ decision }: Result) => !decision.allowed;
export const isRefusedByChange = ({ decision, before }: Result) => Boolean(before?.allowed) && !decision.allowed;
export const revisionLead = ({ revision }: Result) => (revision === undefined ? "" : `Revision ${revision} of `);
export const absence = () => "is not installed: it is in none of the files given with --allowlist";

/** In a cluster, a Pod is worth listing only if it shows something that its template and its siblings do not. */
export function withoutRepeats(results: Result[]): Result[] {
  const seen = new Map<Family, Set<string>>();
  return results.filter((result) => {
    if (!result.family) return true;
    // A revision has no say in which Pods are listed, and each is a rollback of its own.
    if (!isLive(result)) return isRefused(result);
    const { allowed, needs, allowlist, mismatches, warnings } = asJson(result);
    const outcomes = seen.get(result.family) ?? new Set();
    seen.set(result.family, outcomes);
    const known = outcomes.size;
    for (const fact of [`${isRefusedByChange(result)} ${allowed} ${allowlist}`, ...needs, ...mismatches, ...warnings])
      outcomes.add(fact);
    return outcomes.size > known;
  });
}

export function asJson(result: Result) {
  const { path, family, revision, workload, decision, before, warnings } = result;
  return {
    file: path ?? null,
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace ?? null,
    ...(workload.custom && { template: workload.custom.path }),
    ...(family && { partOf: `${family.head.kind}/${family.head.name}` }),
    allowed: decision.allowed,
    needs: decision.needs.map(({ exemption }) => exemption),
    allowlist: (decision.allowed && decision.allowlist?.name) || null,
    closest: (!decision.allowed && decision.closest?.allowlist.name) || null,
    mismatches: decision.allowed ? [] : mismatchesOf(decision, absence),
    warnings: sayOnceInFull(warnings),
    ...(before && {
      revision: revision ?? null,
      refusedByChange: isRefusedByChange(result),
      allowedNow: before.allowed,
      allowlistNow: (before.allowed && before.allowlist?.name) || null,
    }),
  };
}

export function sarifResultsOf(result: Result): SarifResult[] {
  const { path, lineOf, workload, decision, fails, warnings } = result;
  const subject = revisionLead(result) + describeWorkload(workload);
  const remark = (rule: string, level: SarifResult["level"], text: string, field?: string): SarifResult => {
    return { rule, level, text: `${subject}: ${text}`, subject, path, line: lineOf?.(field) };
  };
  if (decision.allowed)
    return sayOnceInFull(warnings).map((warning) => remark("allowlist-warning", "warning", warning));

  const level = fails ? "error" : "warning";
  const lead = decision.closest ? `differs from allowlist ${decision.closest.allowlist.name} in ` : "";
  return [
    ...decision.needs.flatMap(({ exemption, violations }) =>
      violations.map(({ field, does }) =>
        remark(exemption, level, `${field} ${does}, and no allowlist admits it.`, field),
      ),
    ),
    ...mismatchesOf(decision, absence).map((line) =>
      remark("allowlist-mismatch", level, lead + line, line.split(": ")[0]),
    ),
  ];
}
