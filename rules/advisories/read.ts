import { type Advisory, advisory } from "../../schemas/images/osv.ts";
import { advisoryLimits, manifestLimits } from "../../schemas/limits.ts";
import type { FieldPath, Problem } from "../../schemas/problem.ts";
import { decodeText } from "../documents/decode.ts";
import { readDocuments } from "../documents/read.ts";
import { validate } from "../documents/validate.ts";
import { isRecord, valueAt, withoutUnset } from "../documents/values.ts";

export function advisoriesIn(bytes: Uint8Array, invalid: (problems: Problem[]) => Error): Advisory[] {
  return inFaultlessJson(bytes) ?? inDocuments(bytes, invalid);
}

/** Nearly every file is this, and the YAML reader takes many times as long. It gets the rest, since it can say where a fault is. */
function inFaultlessJson(bytes: Uint8Array): Advisory[] | undefined {
  if (bytes.length > advisoryLimits.fileBytes) return undefined;
  try {
    const values: unknown[] = [JSON.parse(decodeText(bytes))].flat();
    if (!values.every(isSingleDocument)) return undefined;
    return values.flatMap((value) => placesIn(value).map((at) => advisory.parse(valueAt(value, at))));
  } catch {
    return undefined;
  }
}

function isSingleDocument(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && !("items" in value);
}

function inDocuments(bytes: Uint8Array, invalid: (problems: Problem[]) => Error): Advisory[] {
  const reading = readDocuments(bytes, { ...manifestLimits, bytes: advisoryLimits.fileBytes });
  if (reading.problem) throw invalid([reading.problem]);
  if (reading.documents.length === 0 && !Buffer.from(bytes).includes("["))
    throw invalid([{ message: "the file is empty", remedy: "Fetch it again, or remove it." }]);
  return reading.documents.flatMap(({ value, locate }) =>
    placesIn(value).map((at) => {
      const read = validate(advisory, withoutUnset(valueAt(value, at)), at);
      if (read.fieldErrors) throw invalid(read.fieldErrors.map(locate));
      return read.value;
    }),
  );
}

/** Where a document has advisories that are in force. OSV's API wraps its answer. */
function placesIn(document: Record<string, unknown>): FieldPath[] {
  const places = Array.isArray(document.vulns) ? document.vulns.map((_, at) => ["vulns", at]) : [[]];
  return places.filter((at) => isInForce(valueAt(document, at)));
}

/** A database has its indexes beside its advisories. They have none of these fields. */
function isInForce(item: unknown): boolean {
  return (
    isRecord(item) &&
    !item.withdrawn &&
    ["affected", "schema_version", "details", "summary"].some((field) => field in item)
  );
}
