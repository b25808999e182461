import { isRecord } from "../documents/values.ts";
import type { Redactor } from "../text/redaction.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";
import { itemName, type Path } from "./path.ts";
import type { Pinned } from "./pinned.ts";

/** A value, and the list or mapping that holds it. */
interface Place {
  path: Path;
  value: unknown;
  parent: unknown;
}

const freeMark = "(free)";

/** What stands at a position that is free, so that the items after it keep theirs. A flag stays the same flag. */
export function placeholderFor(item: unknown): string {
  return (typeof item === "string" ? flagOf(item) : "") + freeMark;
}

export function flagOf(word: string): string {
  return /^--?[\w.-]+=/.exec(word)?.[0] ?? "";
}

export function fillsPlaceholder(pinned: unknown, actual: unknown): boolean {
  return pinned === freeMark ? actual !== undefined : typeof actual === "string" && pinned === placeholderFor(actual);
}

/** A copy, in which `change` has been asked about each value, outermost first. Nothing leaves the value out. */
export function rewrite(pinned: Pinned, change: (place: Place) => unknown): Pinned {
  function visit(place: Place, field: Field): unknown {
    const { path, value } = place;
    const changed = change(place);
    if (changed !== value) return changed;
    if (isRecord(value)) return visitMapping(value, path, field);
    if (!Array.isArray(value)) return value;
    return value.flatMap((item, at) => {
      const step = { name: itemName(item, at, field), isItem: true };
      const kept = visit({ path: [...path, step], value: item, parent: value }, field);
      return kept === undefined && field.key ? [] : [kept ?? placeholderFor(item)];
    });
  }
  function visitMapping(parent: Pinned, path: Path, field: Field): Pinned {
    const entries = Object.entries(parent).map(([name, value]) => {
      const place = { path: [...path, { name, isItem: field.isMap }], value, parent };
      return [name, name === field.key ? value : visit(place, fieldIn(field, name))] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  return visitMapping(pinned, [], podFields);
}

export function placesIn(pinned: Pinned): Place[] {
  const places: Place[] = [];
  rewrite(pinned, (place) => places.push(place) && place.value);
  return places;
}

/** Whether it is the value of a variable or of a header. No denial or event holds one. */
export function isValueOfVariable(path: Path): boolean {
  return path.at(-1)?.name === "value" && ["env", "httpHeaders"].includes(path.at(-3)?.name ?? "");
}

/** Whether it is an option for a volume's driver, which may be anything. */
export function isDriverOption(path: Path): boolean {
  return path[0]?.name === "volumes" && ["volumeAttributes", "options"].includes(path.at(-2)?.name ?? "");
}

/** A text without its credentials. An image, a path or a name holds none, unless the operator's patterns say so. */
export function redactedAt({ path, parent }: Place, text: string, redactor: Redactor): string {
  const last = path.at(-1)?.name ?? "";
  if (Array.isArray(parent)) return redactor.argument(text, String(parent[Number(last) - 1] ?? ""));
  if (isValueOfVariable(path)) return redactor.text(text, isRecord(parent) ? String(parent.name) : "");
  return isDriverOption(path) ? redactor.text(text, last) : redactor.name(text);
}
