import * as z from "zod";
import { cdi } from "../../schemas/documents/cdi.ts";
import type { FieldPath } from "../../schemas/problem.ts";
import type { Document } from "../documents/read.ts";
import { isRecord, valueAt } from "../documents/values.ts";
import { floatText } from "./numbers.ts";

/** A spec has no `apiVersion`, and its `kind` is its vendor's. */
export function looksLikeSpec(value: Record<string, unknown>): boolean {
  const hasVersion = Object.keys(value).some((key) => key.toLowerCase() === "cdiversion");
  return hasVersion || (!("apiVersion" in value) && ("devices" in value || "containerEdits" in value));
}

/**
 * A document, if it is a spec, as the CDI library reads it: a field's name in any letter case, a number or a
 * boolean for text, and an empty item for a zero value. What the library would refuse is left for the schema to name.
 */
export function normalizeSpec(document: Document): Document {
  const { value } = document;
  return looksLikeSpec(value)
    ? { ...document, value: normalizeFields(cdi().spec, { document, path: [], value }) }
    : document;
}

interface Place {
  document: Document;
  path: FieldPath;
  value: unknown;
}

function below({ document, path, value }: Place, step: PropertyKey): Place {
  return { document, path: [...path, step], value: valueAt(value, [step]) };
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

/** The library prints an integer in full, and any other number as a 32-bit float. A small integer is the same either way. */
function asText({ document, path, value }: Place): unknown {
  if (typeof value === "boolean") return String(value);
  return typeof value === "number" ? String(document.largeIntegerAt(path) ?? floatText(value)) : value;
}

function zeroOf(schema: unknown): unknown {
  if (schema instanceof z.ZodString) return "";
  return schema instanceof z.ZodNumber ? 0 : undefined;
}
