import type * as z from "zod";
import { uploadLimits } from "../../schemas/limits.ts";
import type { FieldError, Problem } from "../../schemas/problem.ts";
import { type Document, readDocuments } from "./read.ts";
import { validate } from "./validate.ts";
import { unsetFields } from "./values.ts";

type Read<T> = { value: T; problems?: undefined } | { problems: Problem[] };

/** The one document of a configuration file. */
export function soleDocument(bytes: Uint8Array): Read<Document> {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) return { problems: [reading.problem] };
  const [document, ...others] = reading.documents;
  if (document && others.length === 0) return { value: document };
  return { problems: [{ message: `holds ${reading.documents.length} documents`, remedy: "Write exactly one." }] };
}

export function readConfig<T>(bytes: Uint8Array, schema: z.ZodType<T>, check = (_: T): FieldError[] => []): Read<T> {
  const sole = soleDocument(bytes);
  if (sole.problems) return sole;
  const { value, repeatedKeys, locate } = sole.value;
  const read = validate(schema, value);
  const fieldErrors = [...repeatedKeys(), ...emptyFields(value), ...(read.fieldErrors ?? check(read.value))];
  return read.fieldErrors || fieldErrors.length > 0 ? { problems: fieldErrors.map(locate) } : read;
}

/** `approvedPaths:` with its items commented out would otherwise read as "not set", which approves more. */
function emptyFields(value: unknown): FieldError[] {
  const remedy = "Give one ([] for an empty list), or remove it.";
  return unsetFields(value).map((path) => ({ path, message: "has no value", remedy }));
}
