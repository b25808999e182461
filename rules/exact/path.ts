import { textAt } from "../documents/values.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";

/** A step to a field, or to an item: of a list by its name or position, or of a map by its key. */
export interface Step {
  name: string;
  isItem?: boolean;
}

export type Path = readonly Step[];

/** It stands for a field and all below it. A step that is absent is `*`, and fits any. */
export type PathPattern = readonly (string | undefined)[];

const step = /\.?(?:([\w*-]+)|\[("(?:[^"\\]|\\.)*")\]|\[([^\]"\n]+)\])/gy;

/** Reads `containers[agent].env[CLUSTER]`. It may start as the field does in a manifest. */
export function parsePath(text: string): PathPattern | undefined {
  const bare = text.trim().replace(/^\.?(?:spec\.jobTemplate\.)?(?:spec\.template\.)?(?:spec\.)?/, "");
  const steps = [...bare.matchAll(step)];
  if (steps.length === 0 || steps.map(([all]) => all).join("") !== bare) return undefined;
  try {
    return steps.map(([, name, quoted, key = name]) =>
      quoted ? String(JSON.parse(quoted)) : key === "*" ? undefined : key,
    );
  } catch {
    return undefined;
  }
}

/** Splits a list of them at line breaks, and at the commas that are outside brackets. */
export function splitPaths(text: string): string[] {
  const items = text.match(/(?:\["(?:[^"\\\n]|\\.)*"\]|\[[^\]\n]*\]|[^,\n])+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}

export function formatPath(path: Path): string {
  const isPlain = (name: string) => /^[ -~]+$/.test(name) && !/[\]"]|^\*$/.test(name);
  return path
    .map(({ name, isItem }, at) =>
      !isItem && /^[\w-]+$/.test(name)
        ? `${at > 0 ? "." : ""}${name}`
        : `[${isPlain(name) ? name : JSON.stringify(name)}]`,
    )
    .join("");
}

export function patternOf(path: Path): string[] {
  return path.map(({ name }) => name);
}

export function isWithin(names: PathPattern, patterns: readonly PathPattern[]): boolean {
  return patterns.some(
    (pattern) => pattern.length <= names.length && pattern.every((it, at) => it === undefined || it === names[at]),
  );
}

/** Whether a path ends at a position in a list, where another version may have something else. */
export function isPositional(path: Path): boolean {
  const field = path
    .slice(0, -1)
    .reduce((parent, { name, isItem }) => (isItem ? parent : fieldIn(parent, name)), podFields);
  return path.at(-1)?.isItem === true && field.key === undefined && !field.isMap;
}

export function itemName(item: unknown, position: number, { key }: Field): string {
  return key === undefined ? String(position) : (textAt(item, [key]) ?? "");
}
