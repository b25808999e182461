import { printable } from "../../../rules/text/printable.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import type { Mode } from "../../../schemas/profiles.ts";

export const allow: AdmissionResponse = { allowed: true };

export function deny(message: string): AdmissionResponse {
  return { allowed: false, status: { code: 403, reason: "Forbidden", message } };
}

/** What a mode makes of an objection. */
export function violation(mode: Mode, lines: string[], facts?: Record<string, string>): AdmissionResponse {
  const message = lines.join("\n");
  if (mode === "enforce") return { ...deny(message), auditAnnotations: facts };
  const auditAnnotations = { ...facts, violation: message };
  return mode === "warn"
    ? { allowed: true, warnings: asWarnings(lines), auditAnnotations }
    : { allowed: true, auditAnnotations };
}

/** The API server may cut a warning at 256 characters, and it drops one that has come before. */
export function asWarnings(lines: string[]): string[] {
  return lines.map((line) => printable(line.trim(), 250));
}
