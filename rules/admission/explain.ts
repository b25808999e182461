import { matchingAllowlistLabel } from "../../schemas/kubernetes/markers.ts";
import { unique } from "../text/order.ts";
import { inWords, pluralize, printable, truncateList } from "../text/printable.ts";
import { describeWorkload, type Workload } from "../workload/workload.ts";
import type { Denial } from "./decide.ts";

interface ExplainOptions {
  maxDifferences: number;
  /** Why the allowlist that the pod names is not there: `is not installed`. */
  absence(name: string): string;
  /** How the reader would name the manifest and the allowlist's file in a command. */
  manifest: string;
  fileOf(allowlist: string): string;
}

/** What is wrong, where, and what to do next. */
export function explainDenial(workload: Workload, denial: Denial, options: ExplainOptions): string[] {
  const { needs, requested, closest, revoked } = denial;
  const does = needs.map(({ violations }) => violations[0]?.does ?? "");
  const lines = [`${describeWorkload(workload)} needs an allowlist: it ${inWords(does)}.`];
  for (const { exemption, violations } of needs) {
    const all = unique(violations.map(({ field, does }) => `${field}: ${does}`));
    for (const violation of truncateList(all, 10)) lines.push(`  [denied by ${exemption}] ${violation}`);
  }
  if (revoked)
    return [...lines, ...revoked, "Use another image. No allowlist admits this one until the revocation is lifted."];
  const generate = `hallpass generate ${options.manifest}`;
  if (!closest)
    return [...lines, ...mismatchesOf(denial, options.absence), `To write ${requested ? "it" : "one"}: ${generate}`];

  const { name, terms } = closest.allowlist;
  const reason = terms.reason ? ` (${printable(terms.reason)})` : "";
  return [
    ...lines,
    `${requested ? "Requested" : "Closest"}: ${name}${reason}, ${pluralize(closest.differences.length, "difference")}`,
    ...truncateList(closest.differences, options.maxDifferences).map((difference) => `  ${difference}`),
    ...(terms.sidecar || terms.invalidation ? [] : [`To extend it: ${generate} --update ${options.fileOf(name)}`]),
  ];
}

export function mismatchesOf({ requested, closest, revoked }: Denial, absence: ExplainOptions["absence"]): string[] {
  if (revoked) return revoked;
  if (closest) return closest.differences;
  if (requested === undefined) return [];
  return [`Allowlist ${printable(requested)}, which the label ${matchingAllowlistLabel} names, ${absence(requested)}.`];
}
