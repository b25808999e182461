import { isRecord, itemsAt, textAt } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { formatPath, isWithin, type Path, patternOf } from "../exact/path.ts";
import { isDriverOption, isValueOfVariable } from "../exact/rewrite.ts";
import { fieldMeaning, isHardening, isPrivilege } from "../grants/look-up.ts";
import type { Budget } from "../patterns/budget.ts";
import { printable } from "../text/printable.ts";
import { defaultRedactor } from "../text/redaction.ts";
import { type Gain, grant } from "./gain.ts";

/** A container as two versions pin it. */
export interface PinnedPair {
  now: unknown;
  before: unknown;
  /** The old pod names a profile of its own, for seccomp or AppArmor. */
  hasOwnProfile: boolean;
  /** One of its entries has a pattern for an argument that leaves more open than a token. */
  hasOpenPatterns: boolean;
  budget: Budget;
}

export function itemNamed(name: string, parent: unknown, list: string): unknown {
  return itemsAt(parent, [list]).find((it) => textAt(it, ["name"]) === name);
}

/** Items that a pod can do without, and gain nothing by it. */
const dispensable = [
  ["volumes", undefined],
  ["volumeDevices", undefined],
  ["ports", undefined],
  ["metadata", "annotations", undefined],
];

/** A pinned field that differs is wider, unless it is known to ask for less. */
export function fieldGain({ path, pinned, actual, isReordered }: Mismatch, hasOwnProfile = true): Gain {
  const field = printable(formatPath(isHash(path) ? path.slice(0, -1) : path), 400);
  if (isReordered) return { gravity: "other", may: `have its ${field} in another order` };
  const [names, fields] = [patternOf(path), path.flatMap(({ name, isItem }) => (isItem ? [] : name))];
  const may = actual === undefined ? `leave out ${field}` : `set ${field} to ${shownValue(path, actual)}`;
  const isDropped =
    actual === undefined && dispensable.some((it) => it.length === names.length && isWithin(names, [it]));
  if (isDropped) return less(may, [...names, "name"]);
  // The runtime's seccomp profile may take the place of a stricter one.
  const isHardened = isHardening(fields, actual) && !(actual === "RuntimeDefault" && hasOwnProfile);
  if (isHardened || (isPrivilege(fields, pinned) && !isPrivilege(fields, actual))) return less(may, names);
  return grant(may, fieldMeaning(fields, actual), { fields: [names] });
}

/** A pod that asks for less is another version, since an exact allowlist did not admit it. */
export function less(may: string, field: string[]): Gain {
  return { gravity: "version", may, isLess: true, fields: [field] };
}

function isHash(path: Path): boolean {
  return path.at(-1)?.name === "sha256";
}

function shownValue(path: Path, value: unknown): string {
  if (isRecord(value) && Object.keys(value).length === 0) return "{}";
  if (typeof value === "object" || isValueOfVariable(path) || isDriverOption(path) || isHash(path))
    return "another value";
  return printable(JSON.stringify(typeof value === "string" ? defaultRedactor.text(value) : value));
}
