import { dirname, resolve } from "node:path";
import type * as z from "zod";
import { type Document, readDocuments } from "../../rules/documents/read.ts";
import { validate } from "../../rules/documents/validate.ts";
import { unsetFields } from "../../rules/documents/values.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Flaw } from "../../schemas/problem.ts";
import { invalidFile } from "./problems.ts";

/** The one document of a configuration file. */
export function configDocument(path: string, bytes: Uint8Array): Document {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) throw invalidFile(path, [reading.problem]);
  const [document, ...others] = reading.documents;
  if (document && others.length === 0) return document;
  throw invalidFile(path, [{ message: `holds ${reading.documents.length} documents`, remedy: "Write exactly one." }]);
}

export function parseConfig<T>(path: string, bytes: Uint8Array, schema: z.ZodType<T>, check = (_: T): Flaw[] => []): T {
  const document = configDocument(path, bytes);
  const read = validate(schema, document.value);
  const flaws = [...document.repeatedKeys(), ...emptyFields(document.value), ...(read.flaws ?? check(read.value))];
  if (read.flaws || flaws.length > 0) throw invalidFile(path, flaws.map(document.locate));
  return read.value;
}

/** `approvedPaths:` with its items commented out would otherwise read as "not set", which approves more. */
function emptyFields(value: unknown): Flaw[] {
  const remedy = "Give one ([] for an empty list), or remove it.";
  return unsetFields(value).map((path) => ({ path, message: "has no value", remedy }));
}

export function locator(config: string) {
  const beside = (file: string) => resolve(dirname(config), file);
  return { beside, optional: (file: string | undefined) => file && beside(file) };
}
