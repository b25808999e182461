import { messageOf } from "../../schemas/errors.ts";
import { generateAllowlistAnnotation } from "../../schemas/kubernetes/markers.ts";
import { defaultProfile } from "../../schemas/kubernetes/profiles.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { explainAdditions } from "../admission/additions.ts";
import type { Denial } from "../admission/decide.ts";
import { explainDenial } from "../admission/explain.ts";
import { jsonBytes } from "../collections/lists.ts";
import { valueAt } from "../documents/values.ts";
import { writeDocuments } from "../documents/write.ts";
import { coverWorkloads } from "../generation/cover.ts";
import { printable } from "../text/printable.ts";
import { controllerOf } from "../workload/read.ts";
import type { Workload } from "../workload/workload.ts";
import { actionOf, type Review } from "./review.ts";
import type { Awaitable, Finding, Verdict, Violation } from "./verdict.ts";

/** `asNonHolder` is the explanation, where nothing is wrong but the requester. */
export function denied(workload: Workload, denial: Denial, review: Review, asNonHolder?: string[]): Finding {
  const { request, lookups, profile } = review;
  const manifest = profile === defaultProfile ? "MANIFEST" : `MANIFEST --profile ${profile}`;
  const options = { maxDifferences: 100, absence: lookups.absence, manifest, fileOf: () => "ALLOWLIST_FILE" };
  const onController = valueAt(request.object, ["metadata", "annotations", generateAllowlistAnnotation]);
  return {
    outcome: "denied",
    workload,
    denial,
    needs: denial.needs,
    owner: controllerOf(request.object),
    action: actionOf(request),
    reasons: asNonHolder ?? explainDenial(workload, denial, options),
    isForRequester: asNonHolder !== undefined,
    asksForAllowlist: (workload.annotations[generateAllowlistAnnotation] ?? onController) === "true",
  };
}

/** Adds to a denial what other webhooks have put in its pod, and an allowlist if it asks for one. Both are costly, so they come last. */
export function withAdvice(verdict: Verdict, { request, lookups, uninject }: Review): Awaitable<Verdict> {
  if (verdict.outcome !== "denied" || verdict.isForRequester) return verdict;
  const { mode, denial, owner } = verdict;
  // A warning is one short line, which cannot hold a file.
  const file = mode === "enforce" && !denial.revoked && verdict.asksForAllowlist ? generatedAllowlist(denial) : [];
  if (!owner || request.kind.kind !== "Pod" || request.operation !== "CREATE") return withLines(verdict, file);
  return lookups.template(request.namespace ?? "", owner).then(
    (it) => withLines(verdict, it ? [...explainAdditions(uninject(it), denial.judged), ...file] : file),
    () => withLines(verdict, file),
  );
}

function withLines(verdict: Verdict & Violation, lines: string[]): Verdict {
  return lines.length === 0 ? verdict : { ...verdict, reasons: [...verdict.reasons, ...lines] };
}

/** A denial holds the value of no variable, so this pins each by its hash. */
function generatedAllowlist({ judged: workload, needs }: Denial): string[] {
  if (jsonBytes(workload.spec) > uploadLimits.bytes / 2) return ["The pod is too large for an allowlist to pin it."];
  try {
    const documents = coverWorkloads([{ workload, needs }], [], { hidesValues: true }).map(({ document }) => document);
    return ["---", writeDocuments(documents)];
  } catch (error) {
    return [`No allowlist can be generated: ${printable(messageOf(error), 1000)}`];
  }
}
