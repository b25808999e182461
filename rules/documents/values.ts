import type { FieldPath } from "../../schemas/problem.ts";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, path: FieldPath): unknown {
  let value = root;
  for (const step of path) {
    if (Array.isArray(value)) value = value[Number(step)];
    else value = isRecord(value) && Object.hasOwn(value, step) ? value[String(step)] : undefined;
  }
  return value;
}

/** Nothing, if what is there is not text. */
export function textAt(root: unknown, path: FieldPath): string | undefined {
  const value = valueAt(root, path);
  return typeof value === "string" ? value : undefined;
}

/** None, if what is there is not a list. */
export function itemsAt(root: unknown, path: FieldPath): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** A list's items or a mapping's fields, each with its step in a path. */
export function childrenOf(value: unknown): [step: PropertyKey, child: unknown][] {
  if (Array.isArray(value)) return [...value.entries()];
  return isRecord(value) ? Object.entries(value) : [];
}

/** Whether it holds anything but empty lists, mappings and text. */
export function hasContent(value: unknown): boolean {
  if (isRecord(value)) return Object.values(value).some(hasContent);
  return Array.isArray(value) ? value.length > 0 : value !== undefined && value !== "";
}

/** A copy without the fields that are `null` or `undefined`: to Kubernetes, both mean "not set". */
export function withoutUnset(value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutUnset(item ?? undefined));
  if (!isRecord(value)) return value;
  const set = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(set.map(([key, field]) => [key, withoutUnset(field)]));
}

/** The fields that are written with no value. */
export function unsetFields(value: unknown, path: FieldPath = []): FieldPath[] {
  if (value === undefined) return [path];
  return childrenOf(value).flatMap(([step, child]) => unsetFields(child, [...path, step]));
}

/** As `isDeepStrictEqual`, which takes longer over a pod than all the rest of its review. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((it, at) => isSameJson(it, b[at]));
  if (!isRecord(a) || !isRecord(b)) return false;
  for (const key in a) if (!isSameJson(a[key], b[key])) return false;
  for (const key in b) if (!(key in a)) return false;
  return true;
}
