import type { Document } from "../../rules/documents/read.ts";
import { pathOfField } from "../../rules/workload/field-path.ts";
import { withoutMisplacedFields } from "../../rules/workload/misplaced-fields.ts";
import type { Workload } from "../../rules/workload/workload.ts";
import type { FieldPath } from "../../schemas/problem.ts";

/** One object, and the file that it is in. */
export interface Manifest {
  path: string;
  document: Document;
}

export interface FoundWorkload {
  path: string;
  workload: Workload;
  /** The line of a field as a denial names it, or without one of the workload itself. */
  lineOf(field?: string): number | undefined;
}

/** `specPath` is where the manifest has the pod's spec. */
export function foundIn({ path, document }: Manifest, workload: Workload, specPath: FieldPath): FoundWorkload {
  const itself = workload.custom?.hasSiblings ? specPath : ["kind"];
  const pathOf = (field?: string) => (field ? pathOfField(document.value, specPath, field) : itself);
  return {
    path,
    workload: withoutMisplacedFields(workload),
    lineOf: (field) => document.locate({ path: pathOf(field), message: "", remedy: "" }).line,
  };
}
