import { type CdiSpec, cdi } from "../../schemas/documents/cdi.ts";
import { type DocumentsIn, documentsIn } from "../../schemas/documents/document-kinds.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { FieldError, Problem } from "../../schemas/problem.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { readDocuments } from "../documents/read.ts";
import { type Validation, validate } from "../documents/validate.ts";
import { unique } from "../text/order.ts";
import { editsIn, featuresOf, isBefore, isUsed, minVersionFor } from "./versions.ts";

/** A spec has no `apiVersion`, and its `kind` is its vendor's. */
export function looksLikeSpec(value: Record<string, unknown>): boolean {
  return "cdiVersion" in value || (!("apiVersion" in value) && ("devices" in value || "containerEdits" in value));
}

export function readSpec(value: unknown): Validation<CdiSpec> {
  const parsed = validate(cdi().spec, value);
  const fieldErrors = parsed.fieldErrors ?? [...versionFieldErrors(parsed.value), ...deviceFieldErrors(parsed.value)];
  return fieldErrors.length > 0 ? { fieldErrors } : parsed;
}

/** The specs of a file on a node, or of one that is named to `cdi apply`. It passes whole or not at all. */
export function readSpecFile(bytes: Uint8Array): { specs: CdiSpec[]; problems: Problem[] } {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) return { specs: [], problems: [reading.problem] };
  if (reading.documents.length === 0)
    return { specs: [], problems: [{ message: "the file is empty", remedy: "Write a CDI spec in it, or remove it." }] };
  const all = reading.documents.map((document) => ({ document, read: readSpec(document.value) }));
  const problems = all.flatMap(({ document, read }) =>
    [...document.repeatedKeys(), ...(read.fieldErrors ?? [])].map(document.locate),
  );
  return {
    specs: problems.length > 0 ? [] : all.flatMap(({ read }) => (read.fieldErrors ? [] : read.value)),
    problems,
  };
}

export function specsIn(entry: Pick<Entry, "content">): DocumentsIn<CdiSpec> {
  return documentsIn(entry, "cdi", readSpec);
}

function* versionFieldErrors(spec: CdiSpec): Iterable<FieldError> {
  const { cdiVersion } = spec;
  const remedy = `Write cdiVersion: ${minVersionFor(spec)}.`;
  for (const { path, since } of featuresOf(spec))
    if (isBefore(cdiVersion, since))
      yield { path, message: `it needs version ${since}, and the spec declares ${cdiVersion}`, remedy };
  for (const { edits, at } of isBefore(cdiVersion, "1.1.0") ? [] : editsIn(spec)) {
    for (const field of ["enableCMT", "enableMBM"] as const)
      if (edits.intelRdt?.[field] !== undefined)
        yield {
          path: [...at, "intelRdt", field],
          message: "version 1.1.0 removed it",
          remedy: "Use enableMonitoring.",
        };
  }
}

function* deviceFieldErrors(spec: CdiSpec): Iterable<FieldError> {
  const names = new Set<string>();
  for (const [at, { name, containerEdits }] of spec.devices.entries()) {
    if (names.has(name))
      yield { path: ["devices", at, "name"], message: `another device is named ${name}`, remedy: "Rename one." };
    if (!Object.values(containerEdits).some(isUsed))
      yield {
        path: ["devices", at, "containerEdits"],
        message: "there are none",
        remedy: "Give the device at least one edit.",
      };
    names.add(name);
  }
  for (const { edits, at } of editsIn(spec)) {
    for (const field of ["hostInterfaceName", "name"] as const) {
      const all = edits.netDevices?.map((it) => it[field]) ?? [];
      if (unique(all).length < all.length)
        yield { path: [...at, "netDevices"], message: `two have the same ${field}`, remedy: "Give each its own." };
    }
  }
}
