import { type Advisory, advisory } from "../../schemas/images/osv.ts";
import { MiB, manifestLimits } from "../../schemas/limits.ts";
import type { FieldPath, Problem } from "../../schemas/problem.ts";
import { readDocuments } from "../documents/read.ts";
import { validate } from "../documents/validate.ts";
import { isRecord, valueAt, withoutUnset } from "../documents/values.ts";

export const maxAdvisoryBytes = 8 * MiB;

/** A database has its indexes beside its advisories. They have none of these fields. */
export function advisoriesIn(bytes: Uint8Array, invalid: (problems: Problem[]) => Error): Advisory[] {
  const reading = readDocuments(bytes, { ...manifestLimits, bytes: maxAdvisoryBytes });
  if (reading.problem) throw invalid([reading.problem]);
  if (reading.documents.length === 0 && !Buffer.from(bytes).includes("["))
    throw invalid([{ message: "the file is empty", remedy: "Fetch it again, or remove it." }]);
  return reading.documents.flatMap(({ value, locate }) =>
    placesIn(value).flatMap((at) => {
      const item = valueAt(value, at);
      const isAdvisory =
        isRecord(item) && ["affected", "schema_version", "details", "summary"].some((field) => field in item);
      if (!isAdvisory || item.withdrawn) return [];
      const read = validate(advisory, withoutUnset(item), at);
      if (read.fieldErrors) throw invalid(read.fieldErrors.map(locate));
      return read.value;
    }),
  );
}

/** OSV's API wraps its answer. */
function placesIn({ vulns }: Record<string, unknown>): FieldPath[] {
  return Array.isArray(vulns) ? vulns.map((_, at) => ["vulns", at]) : [[]];
}
