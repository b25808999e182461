import { createHash } from "node:crypto";
import * as z from "zod";
import { canonicalJson } from "../canonical-json.ts";
import { KiB } from "../limits.ts";

/** A build fits one report, with room to spare. */
export const maxBuildBytes = 128 * KiB;

/** So does a part of its functions, as base64. */
export const functionPartBytes = 96 * KiB;

/** With more, a build and its functions would not fit one request of a node's. */
export const maxFunctions = 750_000;

const text = z.string().max(500);

const buildModule = z.strictObject({
  /** A Go module's path, or a crate's name. For one that was replaced by another, the other's. */
  path: text,
  /** Null where it is unknown, as for a module that a local folder replaced. */
  version: text.nullable(),
  /** The path under which the program asked for it, if that differs. */
  replaces: text.optional(),
  /** A crate from a folder, git or another registry, which may only share its name with one on crates.io. */
  unpublished: z.boolean().optional(),
  /** The version is what a linker flag gave the program. It is the product's own, which may not be Go's for the module. */
  stamped: z.boolean().optional(),
});

export type BuildModule = z.infer<typeof buildModule>;

export const buildId = z.string().regex(/^[0-9a-f]{64}$/);

/** A piece of the hashes of a Go program's functions. They are far larger than its build, so they are kept apart from it. */
export const functionPart = z.base64().max((functionPartBytes * 4) / 3);

const functionIndex = z.strictObject({ count: z.int().positive().max(maxFunctions), parts: z.array(buildId).max(32) });

export type FunctionIndex = z.infer<typeof functionIndex>;

/** All that a node tells of an executable. Two files with the same facts are one build. */
export const build = z.strictObject({
  /** A packed file shows nothing else. */
  kind: z.enum(["go", "rust", "packed"]),
  goVersion: text.optional(),
  /** The import path of a Go program's main package. */
  program: text.optional(),
  module: buildModule.optional(),
  dependencies: z.array(buildModule),
  /** The file lists no modules, or more than fit. What is not listed is then unknown, and not absent. */
  incomplete: z.boolean().optional(),
  /** Only the system, the architecture, CGO and `vcs.*`. */
  settings: z.record(text, text),
  /** Absent where they cannot be read. */
  functions: functionIndex.optional(),
});

export type Build = z.infer<typeof build>;

/** Each reader works it out afresh, so no node can put its own facts under another build's id. */
export function idOfBuild(build: Build): string {
  return createHash("sha256").update(canonicalJson(build)).digest("hex");
}

export function idOfFunctionPart(part: string): string {
  return createHash("sha256").update(part).digest("hex");
}
