import { type Entry, entriesOf, isFlow, type YamlNode } from "./nodes.ts";
import { UnreadableFile } from "./problems.ts";
import { largeNumber } from "./scalars.ts";
import { isRecord } from "./values.ts";
import { plainTag } from "./yaml-schema.ts";

const mergeTag = "tag:yaml.org,2002:merge";

/** In quotes or through an alias, `<<` is an ordinary key. */
export function isMergeKey({ value, tag }: YamlNode): boolean {
  return value === "<<" && (tag === plainTag || tag === "!" || tag === mergeTag);
}

/** The parser itself merges under a key with the merge tag, whatever its text. */
function isIrregularKey({ value, tag }: YamlNode): boolean {
  return typeof value !== "string" || value === "<<" || tag === mergeTag;
}

interface Field {
  name: string;
  value: unknown;
  /** Only for a key that is a number or a boolean. */
  typed?: { line: number; spelling: string };
}

type WrittenField = Field | { line: number; merged: unknown };

/** Is told of each mapping that is read: how many fields it has, and through how many merges it was reached. */
type Meter = (fields: number, merges: number) => void;

/** The mappings that have a `<<`, or a key that is not text. The parser's result for those is not kubectl's. */
export class IrregularMappings {
  readonly #written = new WeakMap<object, WrittenField[]>();

  record(node: YamlNode, text: string): void {
    const { kind, value, children } = node;
    if (kind === "mapping" && isRecord(value) && children[0]?.value !== value) {
      // What starts straight after a colon is a value.
      if (!children.some((child) => text[child.start - 1] !== ":" && isIrregularKey(child))) return;
      const entries = entriesOf(node, text);
      if (entries.some(({ key }) => isIrregularKey(key))) this.#keep(value, entries, text);
    } else if (Array.isArray(value) && isFlow(node, text) && children.length > value.length) {
      // `[a: 1]` holds a mapping that has no node of its own.
      entriesOf(node, text).forEach((entry, position) => {
        const item: unknown = value[position];
        if (isRecord(item) && item !== entry.key.value) this.#keep(item, [entry], text);
      });
    }
  }

  /** The fields of any mapping as kubectl has them, with its merges applied. */
  fieldsOf(mapping: object, meter: Meter): [name: string, value: unknown][] {
    if (!this.#written.has(mapping)) {
      const fields = Object.entries(mapping);
      meter(fields.length, 0);
      return fields;
    }
    const fields = new Map<string, Field>();
    this.#assign(fields, mapping, meter, 0);
    return [...fields.values()].map(({ name, value }) => [name, value]);
  }

  #keep(mapping: object, entries: Entry[], text: string): void {
    this.#written.set(
      mapping,
      entries.map((entry) => writtenField(entry, text)),
    );
  }

  /** Unlike in the specification, `<<` overrides the keys above it. In a list of mappings, the earlier wins. */
  #assign(fields: Map<string, Field>, mapping: object, meter: Meter, merges: number): void {
    const written = this.#written.get(mapping) ?? Object.entries(mapping).map(([name, value]) => ({ name, value }));
    meter(written.length + 1, merges);
    for (const field of written) {
      if ("merged" in field) {
        for (const merged of mappingsIn(field)) this.#assign(fields, merged, meter, merges + 1);
      } else {
        refuseCollision(fields.get(field.name), field);
        fields.set(field.name, field);
      }
    }
  }
}

function writtenField({ key, value }: Entry, text: string): WrittenField {
  const { line } = key;
  if (isMergeKey(key)) return { line, merged: value };
  // A key that is a list or a mapping makes kubectl refuse the file.
  if (typeof key.value === "object" && key.value !== null)
    throw new UnreadableFile({
      line,
      message: "a key is a list or a mapping",
      remedy: "Write it as text. If this is a chart's template, pass it through helm template.",
    });
  const name = String(key.value);
  if (typeof key.value === "boolean") return { name, value, typed: { line, spelling: name } };
  if (typeof key.value !== "number" && typeof key.value !== "bigint") return { name, value };
  if (typeof key.value === "number" && !isNamedAlike(key.value))
    throw new UnreadableFile({
      line,
      message: "kubectl would respell this key, which is a number",
      remedy: "Put it in quotes.",
    });
  return { name, value, typed: { line, spelling: text.slice(key.start, key.end).trim() } };
}

/** kubectl names a key that is a float by its 32 bits, with an exponent from a million up. */
function isNamedAlike(number: number): boolean {
  const size = Math.abs(number);
  return Object.is(number, 0) || (size >= 1e-4 && size < largeNumber && Number(number.toPrecision(6)) === number);
}

/** To kubectl's parser `1` and `"1"` are two keys. They get one name later, in the order of a Go map. */
function refuseCollision(earlier: Field | undefined, later: Field): void {
  if (!earlier || earlier.typed?.spelling === later.typed?.spelling) return;
  throw new UnreadableFile({
    line: (later.typed ?? earlier.typed)?.line,
    message: `the key ${later.name} is written in two ways, and kubectl may keep either value`,
    remedy: "Remove one of the two.",
  });
}

function mappingsIn({ line, merged }: { line: number; merged: unknown }): object[] {
  const mappings: unknown[] = Array.isArray(merged) ? merged.toReversed() : [merged];
  if (mappings.every(isRecord)) return mappings;
  throw new UnreadableFile({
    line,
    message: "<< is given something other than a mapping",
    remedy: "Give it an alias of one.",
  });
}
