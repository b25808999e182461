import { explainAdditions } from "../../../rules/admission/additions.ts";
import type { Denial } from "../../../rules/admission/decide.ts";
import { explainDenial } from "../../../rules/admission/explain.ts";
import { deniedRecordOf } from "../../../rules/admission/record.ts";
import { jsonBytes } from "../../../rules/collect.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { printable } from "../../../rules/text/printable.ts";
import { controllerOf } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest } from "../../../schemas/admission-review.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { uploadLimits } from "../../../schemas/limits.ts";
import { generateAllowlistAnnotation } from "../../../schemas/markers.ts";
import { defaultProfile } from "../../../schemas/profiles.ts";
import { breakGlass } from "./break-glass.ts";
import { violation } from "./responses.ts";
import { actionOf } from "./review-connection.ts";
import { type Answer, circumstancesOf, type Review, record } from "./sources.ts";

/** `asNonHolder` is the explanation, where nothing is wrong but the requester. */
export function refuse(workload: Workload, denial: Denial, review: Review, asNonHolder?: string[]): Answer {
  const { request, sources, profile, mode, overlook } = review;
  const manifest = profile === defaultProfile ? "MANIFEST" : `MANIFEST --profile ${profile}`;
  const wording = { most: 100, absence: sources.absence, manifest, fileOf: () => "ALLOWLIST_FILE" };
  const lines = asNonHolder ?? explainDenial(workload, denial, wording);
  const excused = breakGlass({ workload, needs: denial.needs, action: actionOf(request), lines }, review);
  if (excused) return excused;

  const owner = controllerOf(request.object);
  const facts = record(deniedRecordOf(workload, denial, { profile, owner }, circumstancesOf(review)), review);
  if (asNonHolder) return violation(mode, lines, facts);
  // A warning is one short line, which cannot hold a file.
  const file =
    mode === "enforce" && !denial.revoked && asksForAllowlist(workload, request) ? readyAllowlist(denial) : [];
  const respond = (additions: string[]) => violation(mode, [...lines, ...additions, ...file], facts);
  if (!owner || workload.kind !== "Pod" || request.operation !== "CREATE") return respond([]);
  return sources
    .template(request.namespace ?? "", owner)
    .then((template) => respond(template ? explainAdditions(overlook(template), denial.judged) : []));
}

function asksForAllowlist({ annotations }: Workload, { object }: AdmissionRequest): boolean {
  const onController = valueAt(object, ["metadata", "annotations", generateAllowlistAnnotation]);
  return (annotations[generateAllowlistAnnotation] ?? onController) === "true";
}

/** A denial holds the value of no variable, so this pins each by its hash. */
function readyAllowlist({ judged: workload, needs }: Denial): string[] {
  if (jsonBytes(workload.spec) > uploadLimits.bytes / 2) return ["The pod is too large for an allowlist to pin it."];
  try {
    const documents = coverWorkloads([{ workload, needs }], [], { hidesValues: true }).map(({ document }) => document);
    return ["---", writeDocuments(documents)];
  } catch (error) {
    return [`No allowlist can be generated: ${printable(messageOf(error), 1000)}`];
  }
}
