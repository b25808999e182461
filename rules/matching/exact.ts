import type { Allowlist } from "../allowlist/compiled.ts";
import { isRecord } from "../documents/values.ts";
import { isFree, type Mismatch, mismatchesBetween } from "../exact/compare.ts";
import { describeMismatch } from "../exact/describe.ts";
import { formatPath, isWithin, patternOf } from "../exact/path.ts";
import { fieldsOf, type Pinned, sidecarPartOf } from "../exact/pinned.ts";
import { redactedAt } from "../exact/rewrite.ts";
import { parseImage } from "../images/reference.ts";
import { printable } from "../text/printable.ts";
import { redactorOf, type Workload } from "../workload/workload.ts";
import type { Comparison } from "./container.ts";

/** Each is held against each line that is known, and anyone can send a pod with thousands of both. */
const maxListed = 100;

/** Whether a workload is one of the versions that an allowlist pins, or the allowlist pins none. */
export function matchesPins(comparison: Comparison): boolean {
  return closestMismatches(comparison).length === 0;
}

/** How it differs from the closest version, apart from what `known` says already. */
export function pinDifferences(comparison: Comparison, known: readonly string[]): string[] {
  if (known.length > maxListed) return [];
  return closestMismatches(comparison)
    .slice(0, maxListed)
    .filter((mismatch) => !known.some((line) => isAbout(line, mismatch, comparison.workload)))
    .map((mismatch) => describeMismatch(mismatch, comparison.workload));
}

function closestMismatches({ workload, allowlist }: Comparison): Mismatch[] {
  if (!allowlist.pins) return [];
  const whole = fieldsOf(workload);
  const actual: Pinned = allowlist.terms.sidecar ? sidecarPartOf(whole) : whole;
  let closest: Mismatch[] | undefined;
  for (const version of allowlist.pins.versions) {
    const mismatches = mismatchesBetween(version, actual).filter((it) => !isExcused(it, workload, allowlist));
    if (mismatches.length === 0) return mismatches;
    if (!closest || mismatches.length < closest.length) closest = mismatches;
  }
  return closest ?? [{ path: [], pinned: undefined, actual }];
}

function isExcused(mismatch: Mismatch, { injectedEnv }: Workload, allowlist: Allowlist): boolean {
  const { path, pinned, actual } = mismatch;
  const names = patternOf(path);
  const [list, container, field, item = ""] = names;
  const free = allowlist.pins?.free ?? [];
  if (isWithin(names, free)) return isFree(mismatch, free);
  // Where a holder may connect, the entries of `matchingCriteria` bound what they add.
  if (list === "ephemeralContainers" && !allowlist.terms.noConnect) return true;
  if (field === "env") return names.length === 4 && pinned === undefined && (injectedEnv?.has(item) ?? false);
  if (field !== "image" || typeof pinned !== "string" || typeof actual !== "string") return false;
  // Someone has listed a digest for the tag that was pinned.
  const { digest = "" } = parseImage(actual);
  const rules = list === "containers" ? allowlist.containers : allowlist.initContainers;
  return !parseImage(pinned).digest && rules.some((it) => it.entry.name === container && it.image.digests.has(digest));
}

/** `matchingCriteria` names a list where a pin names its item, so the line must then name the item too. */
function isAbout(line: string, { path, pinned, actual, parent }: Mismatch, workload: Workload): boolean {
  const field = formatPath(path);
  const [, subject = "", rest = ""] = /^(.*?): (.*)$/.exec(line) ?? [];
  if (field === subject || field.startsWith(`${subject}.`)) return true;
  if (!field.startsWith(`${subject}[`)) return false;
  if (subject.endsWith("command")) return true;
  if (typeof actual === "string")
    return rest.includes(printable(redactedAt({ path, value: actual, parent }, actual, redactorOf(workload))));
  return isRecord(actual) && pinned === undefined && rest.includes(printable(path.at(-1)?.name ?? ""));
}
