import { readDocuments } from "../../rules/documents/read.ts";
import { unique } from "../../rules/text/order.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { ExportedDocument } from "./git/documents.ts";

/** The files that change and hold what `diff` does not read, such as a tracing policy or a CDI spec. */
export function changedOtherFiles(before: ExportedDocument[], after: ExportedDocument[]): string[] {
  const keyOf = ({ name, id }: ExportedDocument) => `${id} ${name}`;
  const onlyIn = (side: ExportedDocument[], other: ExportedDocument[]) => {
    const known = new Set(other.map(keyOf));
    return side.filter((it) => !known.has(keyOf(it)));
  };
  const changed = [...onlyIn(after, before), ...onlyIn(before, after)];
  return unique(changed.filter(holdsOthers).map(({ name }) => name));
}

function holdsOthers({ bytes }: ExportedDocument): boolean {
  const reading = readDocuments(bytes, uploadLimits);
  return reading.problem !== undefined || reading.documents.some(({ value }) => value.kind !== "WorkloadAllowlist");
}
