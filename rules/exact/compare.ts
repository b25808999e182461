import { hash } from "node:crypto";
import { isRecord, textAt } from "../documents/values.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";
import { itemName, type Step } from "./path.ts";
import type { Pinned } from "./pinned.ts";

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

export function mismatchesBetween(pinned: Pinned, actual: Pinned): Mismatch[] {
  const found: Mismatch[] = [];
  compareMappings(pinned, actual, podFields, found);
  return found;
}

function compare(pinned: unknown, actual: unknown, field: Field, found: Mismatch[]): void {
  if (isRecord(pinned) && isRecord(actual)) compareMappings(pinned, actual, field, found);
  else if (Array.isArray(pinned ?? []) && Array.isArray(actual ?? []))
    compareLists(listOf(pinned), listOf(actual), field, found);
  else if (pinned === undefined && hasFields(actual)) compareMappings({}, actual, field, found);
  else if (actual === undefined && hasFields(pinned) && !("sha256" in pinned))
    compareMappings(pinned, {}, field, found);
  else if (typeof actual !== "string" || !isSameText(pinned, actual, field)) found.push({ path: [], pinned, actual });
}

function isSameText(pinned: unknown, actual: string, { isSame }: Field): boolean {
  if (typeof pinned === "string") return isSame?.(pinned, actual) ?? false;
  return textAt(pinned, ["sha256"]) === hashOf(actual).sha256;
}

function compareMappings(pinned: Pinned, actual: Pinned, field: Field, found: Mismatch[]): void {
  const compareField = (name: string) => {
    const known = found.length;
    compare(own(pinned, name), own(actual, name), fieldIn(field, name), found);
    if (found.length > known) placeBelow({ name, isItem: field.isMap }, actual, found.slice(known));
  };
  for (const name in actual) if (actual[name] !== pinned[name]) compareField(name);
  for (const name in pinned) if (!Object.hasOwn(actual, name)) compareField(name);
}

function compareLists(pinned: unknown[], actual: unknown[], field: Field, found: Mismatch[]): void {
  const positions = counterparts(pinned, actual, field);
  const compareItem = (before: unknown, after: unknown, at: number) => {
    const known = found.length;
    if (before === undefined || after === undefined) found.push({ path: [], pinned: before, actual: after });
    else if (before !== after) compare(before, after, field, found);
    if (found.length > known)
      placeBelow({ name: itemName(after ?? before, at, field), isItem: true }, actual, found.slice(known));
  };
  for (let at = 0; at < actual.length; at++)
    compareItem(pinned[positions ? (positions[at] ?? -1) : at], actual[at], at);
  if (!positions) {
    for (let at = actual.length; at < pinned.length; at++) compareItem(pinned[at], undefined, at);
    return;
  }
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
  for (const [at, item] of pinned.entries()) positions.set(nameOf(item), [...(positions.get(nameOf(item)) ?? []), at]);
  return actual.map((item) => positions.get(nameOf(item))?.shift());
}

/** Nearly all is the same, so a path is put together only on the way back from what is not. */
function placeBelow(step: Step, parent: unknown, mismatches: Mismatch[]): void {
  for (const mismatch of mismatches) {
    mismatch.path.unshift(step);
    mismatch.parent ??= parent;
  }
}

const own = (mapping: Pinned, name: string) => (Object.hasOwn(mapping, name) ? mapping[name] : undefined);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const hasFields = (value: unknown): value is Pinned => isRecord(value) && Object.keys(value).length > 0;
