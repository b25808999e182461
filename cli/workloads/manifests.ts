import { type Document, readDocuments } from "../../rules/documents/read.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { pathOfField } from "../../rules/workload/field-path.ts";
import { withoutMisplacedFields } from "../../rules/workload/misplaced-fields.ts";
import { lostKind, readWorkload, workloadKindOf } from "../../rules/workload/read.ts";
import type { Workload } from "../../rules/workload/workload.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { manifestLimits } from "../../schemas/limits.ts";
import { invalidFile } from "../files/problems.ts";
import { readObjectFiles, shownPath } from "../files/read.ts";
import { warn } from "../output/print.ts";

export interface FoundWorkload {
  path: string;
  workload: Workload;
  /** The line of a field as a denial names it, or without one of the workload itself. */
  lineOf(field?: string): number | undefined;
}

/** Finds the workloads in manifests. Other kinds are skipped, but finding none is an error: it must not look like a pass. */
export async function readWorkloads(paths: readonly string[], namespace?: string): Promise<FoundWorkload[]> {
  const found: FoundWorkload[] = [];
  const skipped = new Set<string>();
  for await (const { path, bytes } of readObjectFiles(paths, manifestLimits.bytes)) {
    const reading = readDocuments(bytes, manifestLimits);
    if (reading.problem) throw invalidFile(path, [reading.problem]);
    for (const document of reading.documents) {
      const workload = workloadIn(document, path, namespace);
      if (workload) found.push({ path, workload, lineOf: (field) => lineOf(document, field) });
      else if (typeof document.value.kind === "string") skipped.add(document.value.kind);
    }
  }
  if (found.length === 0) throw noWorkload(paths, skipped);
  warnOfOtherNamespaces(found, namespace);
  return found;
}

function workloadIn(document: Document, path: string, namespace?: string): Workload | undefined {
  const kind = workloadKindOf(document.value);
  if (!kind) {
    const fieldError = lostKind(document.value);
    if (fieldError) throw invalidFile(path, [document.locate(fieldError)]);
    return undefined;
  }
  const read = readWorkload(kind, document.value, namespace);
  if (read.fieldErrors) throw invalidFile(path, read.fieldErrors.slice(0, 100).map(document.locate));
  return withoutMisplacedFields(read.value);
}

function noWorkload(paths: readonly string[], skipped: Set<string>): HallpassError {
  const only = skipped.size > 0 ? `, only ${printable([...skipped].join(", "))}` : "";
  const wanted = workloadKinds.map(({ kind }) => kind).join(", ");
  return new HallpassError(
    "invalid",
    `${paths.map(shownPath).join(", ")}: no workload found${only}. Give one of ${wanted}.`,
  );
}

function warnOfOtherNamespaces(found: FoundWorkload[], namespace?: string): void {
  const others = unique(found.flatMap(({ workload }) => workload.namespace ?? [])).filter((name) => name !== namespace);
  if (namespace === undefined || others.length === 0) return;
  warn(`--namespace does not move the workloads that name their own (${printable(others.join(", "))})`);
}

function lineOf({ value, locate }: Document, field: string | undefined): number | undefined {
  const template = workloadKindOf(value)?.template ?? [];
  return locate({ path: field ? pathOfField(value, template, field) : ["kind"], message: "", remedy: "" }).line;
}
