import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type * as z from "zod";
import { readConfig, soleDocument } from "../../rules/documents/config.ts";
import type { Document } from "../../rules/documents/read.ts";
import { messageOf } from "../../schemas/errors.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { invalidFile } from "../files/problems.ts";

export function configDocument(path: string, bytes: Uint8Array): Document {
  const read = soleDocument(bytes);
  if (read.problems) throw invalidFile(path, read.problems);
  return read.value;
}

export function parseConfig<T>(
  path: string,
  bytes: Uint8Array,
  schema: z.ZodType<T>,
  check?: (_: T) => FieldError[],
): T {
  const read = readConfig(bytes, schema, check);
  if (read.problems) throw invalidFile(path, read.problems);
  return read.value;
}

export function locator(config: string) {
  const beside = (file: string) => resolve(dirname(config), file);
  return { beside, optional: (file: string | undefined) => file && beside(file) };
}

/** It differs whenever the file has been written, replaced or removed. */
export function versionOfFile(path: string): Promise<string> {
  return stat(path).then(({ ino, ctimeMs }) => `${ino} ${ctimeMs}`, messageOf);
}
