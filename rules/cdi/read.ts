import { type CdiSpec, cdi } from "../../schemas/documents/cdi.ts";
import { type DocumentsIn, documentsIn } from "../../schemas/documents/document-kinds.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { FieldErrors } from "../documents/problems.ts";
import { readDocuments } from "../documents/read.ts";
import { type Validation, validate } from "../documents/validate.ts";
import { unique } from "../text/order.ts";
import { normalizeSpec } from "./normalize.ts";
import { editsIn, featuresOf, isBefore, isUsed, minVersionFor } from "./versions.ts";

export function readSpec(value: unknown): Validation<CdiSpec> {
  const parsed = validate(cdi().spec, value);
  if (parsed.fieldErrors) return parsed;
  const errors = new FieldErrors();
  checkVersion(parsed.value, errors);
  checkDevices(parsed.value, errors);
  return errors.refusals.length > 0 ? { fieldErrors: errors.refusals } : parsed;
}

/** The specs of a file on a node, or of one that is named to `cdi apply`. It passes whole or not at all. */
export function readSpecFile(bytes: Uint8Array): { specs: CdiSpec[]; problems: Problem[] } {
  const reading = readDocuments(bytes, uploadLimits);
  if (reading.problem) return { specs: [], problems: [reading.problem] };
  if (reading.documents.length === 0)
    return { specs: [], problems: [{ message: "the file is empty", remedy: "Write a CDI spec in it, or remove it." }] };
  const all = reading.documents.map(normalizeSpec).map((document) => ({ document, read: readSpec(document.value) }));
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

function checkVersion(spec: CdiSpec, errors: FieldErrors): void {
  const { cdiVersion } = spec;
  const remedy = `Write cdiVersion: ${minVersionFor(spec)}.`;
  for (const { path, since } of featuresOf(spec))
    if (isBefore(cdiVersion, since))
      errors.at(...path).refuse(`it needs version ${since}, and the spec declares ${cdiVersion}`, remedy);
  for (const { edits, at } of isBefore(cdiVersion, "1.1.0") ? [] : editsIn(spec)) {
    for (const field of ["enableCMT", "enableMBM"] as const)
      if (edits.intelRdt?.[field] !== undefined)
        errors.at(...at, "intelRdt", field).refuse("version 1.1.0 removed it", "Use enableMonitoring.");
  }
}

function checkDevices(spec: CdiSpec, errors: FieldErrors): void {
  const names = new Set<string>();
  for (const [at, { name, containerEdits }] of spec.devices.entries()) {
    if (names.has(name)) errors.at("devices", at, "name").refuse(`another device is named ${name}`, "Rename one.");
    if (!containerEdits.intelRdt && !Object.values(containerEdits).some(isUsed))
      errors.at("devices", at, "containerEdits").refuse("there are none", "Give the device at least one edit.");
    names.add(name);
  }
  for (const { edits, at } of editsIn(spec)) {
    for (const field of ["hostInterfaceName", "name"] as const) {
      const all = edits.netDevices?.map((it) => it[field]) ?? [];
      if (unique(all).length < all.length)
        errors.at(...at, "netDevices").refuse(`two have the same ${field}`, "Give each its own.");
    }
  }
}
