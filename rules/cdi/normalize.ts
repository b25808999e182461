import * as z from "zod";
import { cdi } from "../../schemas/documents/cdi.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { decodeText } from "../documents/decode.ts";
import { type Document, readDocuments } from "../documents/read.ts";
import { isRecord, valueAt } from "../documents/values.ts";
import { textOfNumber, withLargeNumbersListed } from "./numbers.ts";

/** A spec has no `apiVersion`, and its `kind` is its vendor's. */
export function looksLikeSpec(value: Record<string, unknown>): boolean {
  const hasVersion = Object.keys(value).some((key) => key.toLowerCase() === "cdiversion");
  return hasVersion || (!("apiVersion" in value) && ("devices" in value || "containerEdits" in value));
}

/**
 * A file's documents, with its specs as the CDI library reads them: a field's name in any letter case, a number or a
 * boolean for text, and an empty item for a zero value. What the library would refuse is left for the schema to name.
 */
export function normalizeSpecs(bytes: Uint8Array, documents: Document[]): Document[] {
  if (!documents.some(({ value }) => looksLikeSpec(value))) return documents;
  const { copy, texts } = withLargeNumbersListed(decodeText(bytes));
  const copies = texts.length > 0 ? documentsOf(copy) : [];
  return documents.map((document, at) =>
    looksLikeSpec(document.value)
      ? { ...document, value: normalizeFields(cdi().spec, { value: document.value, inCopy: copies[at]?.value, texts }) }
      : document,
  );
}

/** UTF-16 can grow as UTF-8, and the file itself has kept to the limit. */
function documentsOf(copy: string): Document[] {
  const reading = readDocuments(Buffer.from(copy), { ...uploadLimits, bytes: Number.POSITIVE_INFINITY });
  return reading.problem ? [] : reading.documents;
}

/** A place in a file, and the same in the copy that lists its large numbers in `texts`. */
interface Place {
  value: unknown;
  inCopy: unknown;
  texts: readonly string[];
}

function below({ value, inCopy, texts }: Place, step: PropertyKey): Place {
  return { value: valueAt(value, [step]), inCopy: valueAt(inCopy, [step]), texts };
}

function normalize(schema: unknown, place: Place): unknown {
  const { value } = place;
  if (schema instanceof z.ZodOptional) return normalize(schema.unwrap(), place);
  if (schema instanceof z.ZodPipe) return normalize(schema.in, place);
  if (schema instanceof z.ZodString || schema instanceof z.ZodEnum) return asText(place);
  if (schema instanceof z.ZodObject && isRecord(value)) return normalizeFields(schema, { ...place, value });
  const item = (of: unknown, step: PropertyKey) => normalize(of, below(place, step)) ?? zeroOf(of);
  if (schema instanceof z.ZodArray && Array.isArray(value)) return value.map((_, at) => item(schema.element, at));
  if (schema instanceof z.ZodRecord && isRecord(value))
    return Object.fromEntries(Object.keys(value).map((key) => [key, item(schema.valueType, key)]));
  return value;
}

/** A second spelling of one field keeps its own name, and so is refused. */
function normalizeFields({ shape }: z.ZodObject, place: Place & Pick<Document, "value">): Document["value"] {
  const absent = Object.keys(shape).filter((name) => !(name in place.value));
  const byLowerCase = new Map(absent.map((name) => [name.toLowerCase(), name]));
  return Object.fromEntries(
    Object.keys(place.value).map((key) => {
      const name = byLowerCase.get(key.toLowerCase()) ?? key;
      byLowerCase.delete(key.toLowerCase());
      return [name, normalize(valueAt(shape, [name]), below(place, key))];
    }),
  );
}

function asText({ value, inCopy, texts }: Place): unknown {
  if (typeof value === "boolean") return String(value);
  if (typeof value !== "number") return value;
  // One whose spelling is not known stays a number, and the schema asks for quotes.
  return textOfNumber(value) ?? (typeof inCopy === "number" ? texts[inCopy] : undefined) ?? value;
}

function zeroOf(schema: unknown): unknown {
  if (schema instanceof z.ZodString) return "";
  return schema instanceof z.ZodNumber ? 0 : undefined;
}
