import { isRecord } from "../documents/values.ts";
import { printable } from "../text/printable.ts";
import { redactorOf, type Workload } from "../workload/workload.ts";
import type { Mismatch } from "./compare.ts";
import { formatPath } from "./path.ts";
import { isDriverOption, isValueOfVariable, redactedAt } from "./rewrite.ts";

/** `FIELD: what is wrong`. It never holds a credential, or the value of a variable. */
export function describeMismatch(mismatch: Mismatch, workload: Workload): string {
  return `${printable(formatPath(mismatch.path), 400)}: ${faultOf(mismatch, workload)}`;
}

function faultOf({ path, pinned, actual, parent, isReordered }: Mismatch, workload: Workload): string {
  if (isReordered) return "is not in the pinned order";
  const isShown = (value: unknown) =>
    !isValueOfVariable(path) && !isDriverOption(path) && !isRecord(value) && !Array.isArray(value);
  const show = (value: unknown) =>
    printable(
      JSON.stringify(
        typeof value === "string" ? redactedAt({ path, value, parent }, value, redactorOf(workload)) : value,
      ),
    );

  if (actual === undefined) return isShown(pinned) ? `is missing, but ${show(pinned)} is pinned` : "is missing";
  if (pinned === undefined)
    return isShown(actual) ? `is ${show(actual)}, but is pinned as unset` : "is not in the pinned pod";
  // What replaces a credential is likely to be one.
  if (!isShown(pinned) || !isShown(actual) || show(pinned) === show(actual)) return "is not the pinned value";
  return `is ${show(actual)}, but ${show(pinned)} is pinned`;
}
