import * as z from "zod";
import type { FieldError, FieldErrorDetail, FieldPath } from "../../schemas/problem.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/printable.ts";
import { isRecord, valueAt } from "./values.ts";

export type Validation<T> = { value: T; fieldErrors?: undefined } | { fieldErrors: FieldError[] };

/** Parses `input`, and words each failure for the person who wrote it. `at` is where the input is in its document. */
export function validate<T>(schema: z.ZodType<T>, input: unknown, at: FieldPath = []): Validation<T> {
  const result = parseUnlessSwamped(schema, input);
  if (!result)
    return {
      fieldErrors: [
        { path: at, message: "too many faults to list", remedy: "Look for a very long list of the wrong type." },
      ],
    };
  if (result.success) return { value: result.data };
  const fieldErrors = result.error.issues.flatMap((issue) => explain(issue, valueAt(input, issue.path), schema));
  return { fieldErrors: fieldErrors.map((fieldError) => ({ ...fieldError, path: [...at, ...fieldError.path] })) };
}

/** The same for a request, which may hold any number of faults and is told only its first. */
export function validateBriefly<T>(schema: z.ZodType<T>, input: unknown): Validation<T> {
  const result = parseUnlessSwamped(schema, input);
  if (result?.success) return { value: result.data };
  const [issue] = result?.error.issues ?? [];
  if (!issue) return { fieldErrors: [] };
  const first = issue.code === "unrecognized_keys" ? { ...issue, keys: issue.keys.slice(0, 1) } : issue;
  return { fieldErrors: explain(first, valueAt(input, issue.path), schema) };
}

/** zod passes a list's issues as arguments, which overflows the stack at about a hundred thousand. */
function parseUnlessSwamped<T>(schema: z.ZodType<T>, input: unknown): z.ZodSafeParseResult<T> | undefined {
  try {
    return schema.safeParse(input);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function explain(issue: z.core.$ZodIssue, found: unknown, schema: z.ZodType): FieldError[] {
  const { path } = issue;
  switch (issue.code) {
    case "unrecognized_keys": {
      const known = fieldsAt(schema, path);
      return issue.keys.map((key) => ({ path: [...path, key], message: "unknown field", remedy: suggest(key, known) }));
    }
    case "invalid_type":
      return [{ path, ...wrongType(typeNames[issue.expected] ?? issue.expected, found) }];
    case "invalid_union": {
      // A mapping where text would do too is judged as a mapping.
      const fitting = issue.errors.filter((all) => all.every((it) => it.code !== "invalid_type" || it.path.length > 0));
      if (fitting.length !== 1 || !isRecord(found)) return [{ path, ...notValid(found, issue) }];
      return fitting
        .flat()
        .flatMap((it) => explain({ ...it, path: [...path, ...it.path] }, valueAt(found, it.path), schema));
    }
    case "invalid_value": {
      const message = found === undefined ? "missing" : `${describe(found)} is not allowed`;
      return [{ path, message, remedy: `Write ${issue.values.join(" or ")}.` }];
    }
    default:
      return [{ path, ...notValid(found, issue) }];
  }
}

function notValid(found: unknown, issue: z.core.$ZodIssue): FieldErrorDetail {
  const remedy = issue.message;
  if (issue.code === "custom" && issue.params?.mayBeSecret) return { message: "is not valid", remedy };
  return { message: found === undefined ? "missing" : `${describe(found)} is not valid`, remedy };
}

const typeNames: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

// The value is not repeated here: it may be a variable's.
function wrongType(expected: string, found: unknown): FieldErrorDetail {
  if (found === undefined) return { message: "missing", remedy: `Add it, as ${expected}.` };
  const actual = typeNames[Array.isArray(found) ? "array" : typeof found];
  const message = `expected ${expected}, found ${actual}`;
  if (expected === "text" && typeof found !== "object") return { message, remedy: "Put the value in quotes." };
  if (expected === "a list") return { message, remedy: "Start each item with a hyphen." };
  return {
    message,
    remedy: `Write ${expected}${typeof found === "string" && expected !== "a mapping" ? ", without quotes" : ""}.`,
  };
}

function describe(value: unknown): string {
  if (typeof value === "string") return quoted(value);
  return Array.isArray(value) ? "the list" : isRecord(value) ? "the mapping" : String(value);
}

function suggest(key: string, known: string[]): string {
  const meant = nearest(key, known, 2);
  return meant ? `Did you mean ${meant}?` : `Remove it. The fields here are ${known.join(", ")}.`;
}

function fieldsAt(schema: unknown, path: FieldPath): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return fieldsAt(schema.unwrap(), path);
  }
  if (schema instanceof z.ZodPipe) return fieldsAt(schema.in, path);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => fieldsAt(option, path));
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, path.slice(1));
  if (schema instanceof z.ZodRecord && path.length === 0 && schema.keyType instanceof z.ZodEnum)
    return schema.keyType.options.map(String);
  if (schema instanceof z.ZodRecord) return fieldsAt(schema.valueType, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path.length === 0
    ? Object.keys(schema.shape)
    : fieldsAt(valueAt(schema.shape, path.slice(0, 1)), path.slice(1));
}
