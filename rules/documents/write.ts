import { isDeepStrictEqual } from "node:util";
import { Document, isCollection, isMap, isNode, isScalar, isSeq, parseAllDocuments, Scalar, visit } from "yaml";
import { canonicalJson } from "../../schemas/canonical-json.ts";
import { manifestLimits } from "../../schemas/limits.ts";
import { append } from "../collections/lists.ts";
import { unicodeEscape } from "../text/printable.ts";
import { decodeText } from "./decode.ts";
import { readDocuments } from "./read.ts";
import { resolvePlain } from "./scalars.ts";
import { standardYaml } from "./separators.ts";
import { isRecord, textAt, withoutUnset } from "./values.ts";

/** Characters that the writer leaves raw, though kubectl refuses them or a terminal acts on them. */
const needsEscape = /[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/g;

/** Writes documents so that kubectl reads the same values back. */
export function writeDocuments(values: readonly unknown[]): string {
  return values.map((value) => print(draft(value))).join("---\n");
}

/** The same for one document, with each short collection inside it on one line. */
export function writeCompactly(value: unknown): string {
  const document = draft(value);
  visit(document, {
    Collection(_, node) {
      const json = JSON.stringify(node.toJSON());
      const isListOfMappings = isSeq(node) && node.items.some(isMap);
      node.flow = node !== document.contents && json.length <= 100 && !json.includes("\\") && !isListOfMappings;
    },
  });
  return print(document);
}

/**
 * Writes new values for the documents of a file, keeping its comments and layout. Where that cannot be done
 * faithfully (JSON, a List, an alias that would spread a change), the values are written afresh. A document whose value
 * is `undefined` is left out.
 */
export function rewriteDocuments(original: Uint8Array, values: readonly unknown[]): string {
  return editDocuments(original, values) ?? writeDocuments(values.filter(Boolean));
}

/** The same, or nothing where the comments and layout cannot be kept. */
export function editDocuments(original: Uint8Array, values: readonly unknown[]): string | undefined {
  const decoded = decodeText(original);
  if (/^\s*[{[]/.test(decoded)) return undefined;
  const text = standardYaml(decoded);
  const documents = parseAllDocuments(text, { version: "1.1" }).filter(({ contents }) => isMap(contents));
  const before = valuesIn(text);
  if (documents.length !== before.length || documents.some(({ errors }) => errors.length > 0)) {
    return undefined;
  }
  const edited = values.flatMap((value, position) => {
    if (!value) return [];
    const document = documents[position];
    if (!document) return print(draft(value));
    patch(document.contents, before[position], withoutUnset(value));
    return print(document).replace(/^---\n/, "");
  });
  const result = edited.join("---\n");
  return isDeepStrictEqual(valuesIn(result), withoutUnset(values.filter(Boolean))) ? result : undefined;
}

export function valuesIn(text: string): unknown[] {
  const reading = readDocuments(Buffer.from(text), manifestLimits);
  return reading.problem ? [] : reading.documents.map(({ value }) => withoutUnset(value));
}

/** Edits a collection in place, and tells whether it could. */
function patch(node: unknown, before: unknown, after: unknown): boolean {
  if (isDeepStrictEqual(before, after)) return true;
  if (isMap(node) && isRecord(before) && isRecord(after)) {
    for (const key of Object.keys(before)) if (!(key in after)) node.delete(key);
    for (const [key, value] of Object.entries(after)) {
      if (!patch(node.get(key, true), before[key], value)) node.set(key, draft(value).contents);
    }
    return true;
  }
  if (isSeq(node) && Array.isArray(before) && Array.isArray(after)) {
    if (before.length === 0) node.flow = false;
    const sources = sourcesOf(after, before);
    // The parser gives the comment above a list's first item to the list.
    const [first] = node.items;
    if (sources[0] !== 0 && isNode(first) && node.commentBefore) {
      first.commentBefore = node.commentBefore;
      node.commentBefore = undefined;
    }
    node.items = after.map((value, position) => {
      const source = sources[position] ?? -1;
      return patch(node.items[source], before[source], value) ? node.items[source] : draft(value).contents;
    });
    return after.length > 0;
  }
  return false;
}

/** Where each item was: as it is, or else under its name, or else at its position. */
function sourcesOf(after: unknown[], before: unknown[]): (number | undefined)[] {
  const sources: (number | undefined)[] = after.map(() => undefined);
  const keys = [
    (item: unknown) => canonicalJson(item),
    (item: unknown) => textAt(item, ["name"]),
    (_: unknown, at: number) => at,
  ];
  for (const keyOf of keys) {
    const [taken, free] = [new Set(sources), new Map<unknown, number[]>()];
    for (const [at, item] of before.entries()) if (!taken.has(at)) append(free, keyOf(item, at), at);
    free.delete(undefined);
    for (const [at, item] of after.entries()) sources[at] ??= free.get(keyOf(item, at))?.shift();
  }
  return sources;
}

function draft(value: unknown): Document {
  // A field that is undefined is left out. One that is null was put there on purpose.
  const document = new Document(value, { version: "1.1", aliasDuplicateObjects: false });
  visit(document, (place, node) => {
    // The writer takes this key for a merge, even if it is told to quote it.
    if (place === "key" && isScalar(node) && node.value === "<<") node.tag = "tag:yaml.org,2002:str";
    if (isScalar(node) && typeof node.value === "string" && needsQuotes(node.value)) node.type = Scalar.QUOTE_DOUBLE;
  });
  return document;
}

function needsQuotes(text: string): boolean {
  return resolvePlain(text) !== text || /^\s|\t|[ \n]\n$/.test(text) || text.search(needsEscape) >= 0;
}

function print(document: Document): string {
  // Inside brackets, kubectl takes any `?` and a leading `:` for punctuation.
  visit(document, {
    Scalar(_, node, path) {
      const isPlain = (node.type ?? Scalar.PLAIN) === Scalar.PLAIN;
      if (isPlain && /^:|\?/.test(String(node.value)) && path.some((it) => isCollection(it) && it.flow))
        node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true, flowCollectionPadding: false })
    .replace(needsEscape, unicodeEscape);
}
