import { hash } from "node:crypto";
import { append } from "../collections/lists.ts";
import { isRecord } from "../documents/values.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";
import { isPositional, isWithin, itemName, type PathPattern, patternOf, type Step } from "./path.ts";
import { normalValue, type Pinned } from "./pinned.ts";
import { fillsPlaceholder } from "./rewrite.ts";

/** A value that is not as it was pinned. One of the two may be absent. */
export interface Mismatch {
  path: Step[];
  pinned: unknown;
  actual: unknown;
  /** The list or mapping that holds `actual`. */
  parent?: unknown;
  /** A list has the right items, in another order. */
  isReordered?: boolean;
}

/** What is pinned in place of a text that must not be printed. */
export function hashOf(text: string): { sha256: string } {
  return { sha256: hash("sha256", text) };
}

/** `actual` may still have what is free or has its default. */
export function mismatchesBetween(pinned: Pinned, actual: Record<string, unknown>): Mismatch[] {
  const found: Mismatch[] = [];
  compareMappings(pinned, actual, podFields, found);
  return found;
}

/** At a free position in a list, a version must have left room for the item. */
export function isFree({ path, pinned, actual }: Mismatch, free: readonly PathPattern[]): boolean {
  const names = patternOf(path);
  if (isWithin(names.slice(0, -1), free)) return true;
  return isWithin(names, free) && (!isPositional(path) || fillsPlaceholder(pinned, actual));
}

function compare(pinned: unknown, given: unknown, field: Field, found: Mismatch[]): void {
  if (Array.isArray(pinned) && Array.isArray(given)) compareLists(pinned, given, field, found);
  else if (isRecord(pinned) && isRecord(given)) compareMappings(pinned, given, field, found);
  else compareValues(pinned, normalValue(given, field), field, found);
}

function compareValues(pinned: unknown, actual: unknown, field: Field, found: Mismatch[]): void {
  if (actual === pinned || (typeof actual === "string" && isSameText(pinned, actual, field))) return;

  // Where one side has nothing, what the other has is named field by field.
  const only = pinned === undefined ? actual : actual === undefined ? pinned : undefined;
  if (Array.isArray(only)) compareLists(only === pinned ? only : [], only === pinned ? [] : only, field, found);
  else if (hasFields(only)) compareMappings(only === pinned ? only : {}, only === pinned ? {} : only, field, found);
  else found.push({ path: [], pinned, actual });
}

function isSameText(pinned: unknown, actual: string, { isSame }: Field): boolean {
  if (typeof pinned === "string") return isSame?.(pinned, actual) ?? false;
  return isRecord(pinned) && pinned.sha256 === hashOf(actual).sha256;
}

function compareMappings(pinned: Pinned, actual: Pinned, field: Field, found: Mismatch[]): void {
  for (const name in actual) if (actual[name] !== pinned[name]) compareField(pinned, actual, name, field, found);
  for (const name in pinned) if (!(name in actual)) compareField(pinned, actual, name, field, found);
}

function compareField(pinned: Pinned, actual: Pinned, name: string, parent: Field, found: Mismatch[]): void {
  const known = found.length;
  compare(pinned[name], actual[name], fieldIn(parent, name), found);
  if (found.length > known) placeBelow({ name, isItem: parent.isMap }, actual, found.slice(known));
}

function compareLists(pinned: unknown[], actual: unknown[], field: Field, found: Mismatch[]): void {
  const compareItem = (before: unknown, after: unknown, at: number) => {
    const known = found.length;
    if (isRecord(before) && isRecord(after)) compareMappings(before, after, field, found);
    else if (before !== after && (typeof after !== "string" || !isSameText(before, after, field)))
      found.push({ path: [], pinned: before, actual: after });
    if (found.length > known)
      placeBelow({ name: itemName(after ?? before, at, field), isItem: true }, actual, found.slice(known));
  };
  const positions = counterparts(pinned, actual, field);
  if (!positions) {
    for (let at = 0; at < Math.max(pinned.length, actual.length); at++) compareItem(pinned[at], actual[at], at);
    return;
  }
  for (const [at, item] of actual.entries()) compareItem(pinned[positions[at] ?? pinned.length], item, at);
  const paired = positions.filter((it) => it !== undefined);
  const taken = new Set(paired);
  for (const [at, item] of pinned.entries()) if (!taken.has(at)) compareItem(item, undefined, at);
  if (field.isOrdered && paired.some((it, at) => it < (paired[at - 1] ?? 0)))
    found.push({ path: [], pinned, actual, isReordered: true });
}

/** Where each item is in the pinned list, unless each is at its own position. Items of one name pair off in order. */
function counterparts(pinned: unknown[], actual: unknown[], { key }: Field): (number | undefined)[] | undefined {
  const nameOf = (item: unknown) => (key !== undefined && isRecord(item) ? item[key] : undefined);
  if (key === undefined || actual.every((item, at) => nameOf(item) === nameOf(pinned[at]))) return undefined;
  const positions = new Map<unknown, number[]>();
  for (const [at, item] of pinned.entries()) append(positions, nameOf(item), at);
  return actual.map((item) => positions.get(nameOf(item))?.shift());
}

/** Nearly all is the same, so a path is put together only on the way back from what is not. */
function placeBelow(step: Step, parent: unknown, mismatches: Mismatch[]): void {
  for (const mismatch of mismatches) {
    mismatch.path.unshift(step);
    mismatch.parent ??= parent;
  }
}

function hasFields(value: unknown): value is Pinned {
  return isRecord(value) && Object.keys(value).some((name) => name !== "sha256");
}
