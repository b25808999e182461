import { explainAdditions } from "../../../rules/admission/additions.ts";
import type { Decision, Denial } from "../../../rules/admission/decide.ts";
import { decide, expiryWarnings } from "../../../rules/admission/decide.ts";
import { explainDenial } from "../../../rules/admission/explain.ts";
import { isHarmlessUpdate } from "../../../rules/admission/harmless-update.ts";
import { isOwnMirrorPod } from "../../../rules/admission/mirror.ts";
import { recordOf, staticRecordOf } from "../../../rules/admission/record.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { printable } from "../../../rules/text/printable.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { generateAllowlistAnnotation } from "../../../schemas/markers.ts";
import type { WorkloadKind } from "../../../schemas/workload.ts";
import { podKind, workloadKinds } from "../../../schemas/workload.ts";
import { allow, asWarnings, violation } from "./responses.ts";
import { judgeConnection } from "./review-connection.ts";
import type { Review } from "./sources.ts";
import { circumstancesOf } from "./sources.ts";

export function reviewWorkload(review: Review): AdmissionResponse | Promise<AdmissionResponse> {
  const { request, sources, profile } = review;
  const kind = workloadKinds.find(({ group, kind }) => group === request.kind.group && kind === request.kind.kind);
  if (!kind) throw new HallpassError("invalid", `${request.kind.kind} is not a workload. Check the webhook's rules.`);
  if (request.operation === "UPDATE" && isHarmlessUpdate(kind, request.oldObject, request.object)) return allow;

  const workload = workloadOf(kind, request.object, review);
  const circumstances = circumstancesOf(review);
  const decision = decide(workload, { profile, allowlists: sources.allowlists() }, circumstances.now);
  if (decision.needs.length === 0) return allow;

  if (isOwnMirrorPod(request, workload)) {
    sources.record(staticRecordOf(workload, decision.needs, circumstances), request.dryRun ?? false);
    return { allowed: true, auditAnnotations: { static: "true" } };
  }
  const objection = request.subResource === "ephemeralcontainers" && objectionToDebugging(workload, decision, review);
  if (objection) return violation(review.mode, objection);

  sources.record(recordOf(workload, decision, circumstances), request.dryRun ?? false);
  if (!decision.allowed) return refuse(workload, decision, review);
  const warnings = asWarnings(expiryWarnings(decision, circumstances.now));
  return { allowed: true, warnings, auditAnnotations: { allowlist: decision.allowlist?.name ?? "" } };
}

/** The namespace is the request's, whatever the object claims. */
function workloadOf(kind: WorkloadKind, object: unknown, { request, overlook }: Review): Workload {
  const workload = readLiveWorkload(kind, object);
  workload.namespace = request.namespace || workload.namespace;
  return overlook(workload);
}

/** The pod as it was counts too, or a container that spoils the match would shake off the allowlist that says no. */
function objectionToDebugging(pod: Workload, { allowed }: Decision, review: Review): string[] | undefined {
  const states = [workloadOf(podKind, review.request.oldObject, review), ...(allowed ? [pod] : [])];
  return judgeConnection(states, "an ephemeral container", review);
}

function refuse(workload: Workload, denial: Denial, review: Review): AdmissionResponse | Promise<AdmissionResponse> {
  const { request, sources, profile, mode, overlook } = review;
  const manifest = profile === "autopilot" ? "MANIFEST" : `MANIFEST --profile ${profile}`;
  const wording = { most: 100, absence: sources.absence, manifest, fileOf: () => "ALLOWLIST_FILE" };
  const respond = (additions: string[]) => {
    const lines = [...explainDenial(workload, denial, wording), ...additions];
    // A warning is one short line, which cannot hold a file.
    const isWanted = mode === "enforce" && asksForAllowlist(workload, request);
    return violation(mode, isWanted ? [...lines, ...readyAllowlist(workload, denial)] : lines);
  };

  const owner = workload.kind === "Pod" && request.operation === "CREATE" && controllerOf(request.object);
  if (!owner) return respond([]);
  return sources
    .template(request.namespace ?? "", owner)
    .then((template) => respond(template ? explainAdditions(overlook(template), workload) : []));
}

function asksForAllowlist({ annotations }: Workload, { object }: AdmissionRequest): boolean {
  const onController = valueAt(object, ["metadata", "annotations", generateAllowlistAnnotation]);
  return (annotations[generateAllowlistAnnotation] ?? onController) === "true";
}

/** It is not strict, so it holds the value of no variable. */
function readyAllowlist(workload: Workload, { needs }: Denial): string[] {
  try {
    const documents = coverWorkloads([{ workload, needs }], [], false).map(({ document }) => document);
    return ["---", writeDocuments(documents)];
  } catch (error) {
    return [`No allowlist can be generated: ${printable(messageOf(error), 1000)}`];
  }
}
