import type { AdmissionResponse } from "../../schemas/kubernetes/admission-review.ts";
import type { Mode } from "../../schemas/kubernetes/profiles.ts";
import type { DecisionRecord, Grant } from "../../schemas/records/reports.ts";
import { expiryWarnings } from "../admission/decide.ts";
import { deviceWarnings } from "../cdi/warnings.ts";
import { printable } from "../text/printable.ts";
import { sayOnce, unplacedWarning } from "../text/warnings.ts";
import type { Verdict, Violation } from "./verdict.ts";

export const allow: AdmissionResponse = { allowed: true };

export function deny(message: string): AdmissionResponse {
  return { allowed: false, status: { code: 403, reason: "Forbidden", message } };
}

export const handMadeRefusal =
  "A WorkloadAllowlist is only a view of a verified file, and one made or edited by hand would grant nothing. " +
  "Upload the file to a source's bucket, and name its path in an AllowlistSynchronizer.";

/** It is no denial, since providers raise alarms on a webhook's rejections. */
export const probeWarning = "Hallpass has answered the probe.";
export const probeAnswer: AdmissionResponse = { allowed: true, warnings: [probeWarning] };

/** `record` is the last that was made of the verdict. */
export function responseTo(verdict: Verdict, record: DecisionRecord | undefined): AdmissionResponse {
  if (verdict.outcome === "hand-made") return deny(handMadeRefusal);
  if (verdict.outcome === "probe") return probeAnswer;
  // A failure has no record of its own, and that of a connection before it says nothing of it.
  const auditAnnotations = record && verdict.outcome !== "error" ? auditAnnotationsOf(record) : undefined;
  switch (verdict.outcome) {
    case "ordinary":
      return allow;
    case "admitted": {
      const warnings = [
        ...expiryWarnings(verdict.admission, verdict.time),
        ...deviceWarnings(verdict.workload).map((it) => unplacedWarning(it)),
      ];
      return { allowed: true, warnings: asWarnings(sayOnce(warnings)), auditAnnotations };
    }
    case "static":
    case "connected":
      return { allowed: true, auditAnnotations };
    case "break-glass":
      return violationResponse("warn", breakGlassNotice(verdict.group, verdict), auditAnnotations);
    default:
      return violationResponse(verdict.mode, verdict.reasons, auditAnnotations);
  }
}

function violationResponse(mode: Mode, lines: string[], facts?: Record<string, string>): AdmissionResponse {
  const message = lines.join("\n");
  if (mode === "enforce") return Object.assign(deny(message), { auditAnnotations: facts });
  const auditAnnotations = { ...facts, violation: message };
  return mode === "warn"
    ? { allowed: true, warnings: asWarnings(lines), auditAnnotations }
    : { allowed: true, auditAnnotations };
}

function breakGlassNotice(group: string, { workload, reasons }: Violation): string[] {
  const notice = `You have broken the glass as a member of ${group}. This request would have been refused, and is recorded.`;
  const caveat = "Its pods are created by a controller, and will still be refused. Create a Pod.";
  return [notice, ...(workload.kind === "Pod" ? [] : [caveat]), ...reasons.slice(0, 1)];
}

/** The API server may cut a warning at 256 characters, and it drops one that has come before. */
function asWarnings(lines: string[]): string[] {
  return lines.map((line) => printable(line.trim(), 250));
}

/** A record's facts, for the API server's audit log. Where several allowlists had a say, each value is a list. */
function auditAnnotationsOf(record: DecisionRecord): Record<string, string> {
  const annotations: Record<string, string> = { requester: record.user ?? "", mode: record.mode };
  if (record.outcome === "static") annotations.static = "true";
  if (record.outcome === "break-glass") annotations["break-glass"] = record.group;
  if (!("grants" in record) || record.grants.length === 0) return annotations;
  const list = (field: keyof Grant) => record.grants.map((grant) => grant[field] ?? "none").join(",");
  annotations.allowlist = list("allowlist");
  annotations.sha256 = list("sha256");
  annotations["bucket-version"] = list("bucketVersion");
  annotations.signer = list("signedBy");
  if (record.grants.some(({ approvedBy }) => approvedBy))
    annotations.approvers = record.grants.map(({ approvedBy }) => approvedBy?.join(" + ") ?? "none").join(",");
  return annotations;
}
