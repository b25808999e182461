import { isRecord } from "../documents/values.ts";
import { type Redactor, redactedMark } from "../text/redaction.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";
import { itemName, type Path } from "./path.ts";
import type { Pinned } from "./pinned.ts";

/** A value, and the list or mapping that holds it. */
export interface Place {
  path: Path;
  value: unknown;
  parent: unknown;
}

/** What stands at a position that is free, so that the items after it keep theirs. */
const freeItem = "(free)";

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
      return kept === undefined && field.key ? [] : [kept ?? freeItem];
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

/** A text without its credentials. What it is called can make it one. */
export function redactedAt({ path, parent }: Place, text: string, redactor: Redactor): string {
  const last = path.at(-1)?.name ?? "";
  if (Array.isArray(parent))
    return redactor.arguments([String(parent[Number(last) - 1] ?? ""), text])[1] ?? redactedMark;
  if (isValueOfVariable(path)) return redactor.text(text, isRecord(parent) ? String(parent.name) : "");
  return redactor.text(text, isDriverOption(path) ? last : "");
}
