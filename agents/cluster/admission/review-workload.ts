import { explainAdditions } from "../../../rules/admission/additions.ts";
import { type Decision, type Denial, decide, expiryWarnings } from "../../../rules/admission/decide.ts";
import { explainDenial } from "../../../rules/admission/explain.ts";
import { isHarmlessUpdate } from "../../../rules/admission/harmless-update.ts";
import { isOwnMirrorPod } from "../../../rules/admission/mirror.ts";
import { admittedRecordOf, deniedRecordOf, staticRecordOf } from "../../../rules/admission/record.ts";
import { deviceWarnings } from "../../../rules/cdi/warnings.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { printable } from "../../../rules/text/printable.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { generateAllowlistAnnotation } from "../../../schemas/markers.ts";
import { defaultProfile } from "../../../schemas/profiles.ts";
import { podKind, type WorkloadKind, workloadKinds } from "../../../schemas/workload.ts";
import { breakGlass } from "./break-glass.ts";
import { allow, asWarnings, violation } from "./responses.ts";
import { actionOf, judgeConnection } from "./review-connection.ts";
import { circumstancesOf, type Review, record } from "./sources.ts";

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
    return { allowed: true, auditAnnotations: record(staticRecordOf(workload, decision.needs, circumstances), review) };
  }
  const debugging = request.subResource === "ephemeralcontainers" && judgeDebugging(workload, decision, review);
  if (debugging && !debugging.isPermitted) return debugging.response;
  if (!decision.allowed) return refuse(workload, decision, review);
  const auditAnnotations = record(admittedRecordOf(workload, decision, circumstances), review);
  return {
    allowed: true,
    warnings: asWarnings([...expiryWarnings(decision, circumstances.now), ...deviceWarnings(workload)]),
    auditAnnotations,
  };
}

/** The namespace is the request's, whatever the object claims. */
function workloadOf(kind: WorkloadKind, object: unknown, { request, overlook, redactor }: Review): Workload {
  const workload = readLiveWorkload(kind, object);
  workload.namespace = request.namespace || workload.namespace;
  workload.redactor = redactor;
  return overlook(workload);
}

/** The pod as it was counts too, or a container that spoils the match would shake off the allowlist that says no. */
function judgeDebugging(pod: Workload, { allowed }: Decision, review: Review): ReturnType<typeof judgeConnection> {
  const before = workloadOf(podKind, review.request.oldObject, review);
  const added = pod.spec.ephemeralContainers?.filter(
    ({ name }) => !before.spec.ephemeralContainers?.some((it) => it.name === name),
  );
  const containers = added?.flatMap(({ targetContainerName }) => targetContainerName ?? []) ?? [];
  return judgeConnection([before, ...(allowed ? [pod] : [])], { action: "an ephemeral container", containers }, review);
}

function refuse(workload: Workload, denial: Denial, review: Review): AdmissionResponse | Promise<AdmissionResponse> {
  const { request, sources, profile, mode, overlook } = review;
  const manifest = profile === defaultProfile ? "MANIFEST" : `MANIFEST --profile ${profile}`;
  const wording = { most: 100, absence: sources.absence, manifest, fileOf: () => "ALLOWLIST_FILE" };
  const lines = explainDenial(workload, denial, wording);
  const excused = breakGlass({ workload, needs: denial.needs, action: actionOf(request), lines }, review);
  if (excused) return excused;

  const owner = controllerOf(request.object);
  const facts = record(deniedRecordOf(workload, denial, { profile, owner }, circumstancesOf(review)), review);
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
  try {
    const documents = coverWorkloads([{ workload, needs }], [], { hidesValues: true }).map(({ document }) => document);
    return ["---", writeDocuments(documents)];
  } catch (error) {
    return [`No allowlist can be generated: ${printable(messageOf(error), 1000)}`];
  }
}
