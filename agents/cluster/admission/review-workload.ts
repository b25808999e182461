import { explainAdditions } from "../../../rules/admission/additions.ts";
import { needsItsOwn, standingOf } from "../../../rules/admission/connect.ts";
import {
  type Admission,
  admissionsOf,
  type Decision,
  type Denial,
  decide,
  expiryWarnings,
  ownAllowlistOf,
} from "../../../rules/admission/decide.ts";
import { explainDenial } from "../../../rules/admission/explain.ts";
import { isHarmlessUpdate, keepsPods } from "../../../rules/admission/harmless-update.ts";
import { isOwnMirrorPod } from "../../../rules/admission/mirror.ts";
import { admittedRecordOf, deniedRecordOf, staticRecordOf } from "../../../rules/admission/record.ts";
import { deviceWarnings } from "../../../rules/cdi/warnings.ts";
import { collect } from "../../../rules/collect.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { actsForOwner, isBuiltInController } from "../../../rules/holders/controllers.ts";
import { explainNonHolder, requesterDifference } from "../../../rules/holders/explain.ts";
import { firstHeld } from "../../../rules/holders/holders.ts";
import { partSidecars } from "../../../rules/matching/sidecars.ts";
import { undebugged } from "../../../rules/sync/usage.ts";
import { printable } from "../../../rules/text/printable.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import { describeWorkload, type Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { generateAllowlistAnnotation } from "../../../schemas/markers.ts";
import { defaultProfile } from "../../../schemas/profiles.ts";
import { podKind, type WorkloadKind, workloadKinds } from "../../../schemas/workload.ts";
import { breakGlass } from "./break-glass.ts";
import { requireHolder } from "./require-holder.ts";
import { allow, asWarnings, violation } from "./responses.ts";
import { actionOf, judgeConnection } from "./review-connection.ts";
import { circumstancesOf, type Review, record } from "./sources.ts";

type Answer = AdmissionResponse | Promise<AdmissionResponse>;

/** Even if they leave a pod's spec alone, these decide where it runs and what is believed of it. */
const guardedSubresources = ["status", "binding"];

export function kindOf(request: AdmissionRequest): WorkloadKind {
  const kind = workloadKinds.find(({ group, kind }) => group === request.kind.group && kind === request.kind.kind);
  if (!kind) throw new HallpassError("invalid", `${request.kind.kind} is not a workload. Check the webhook's rules.`);
  return kind;
}

export function reviewWorkload(review: Review): Answer {
  const { request, sources, profile } = review;
  const kind = kindOf(request);
  const isUpdate = request.operation === "UPDATE";
  if (isUpdate && isHarmlessUpdate(kind, request.oldObject, request.object))
    return guardedSubresources.includes(request.subResource ?? "") ? guardOldVersion(kind, review) : allow;

  const workload = workloadOf(kind, request.object, review);
  const circumstances = circumstancesOf(review);
  const decision = decide(workload, { profile, allowlists: sources.allowlists() }, circumstances.now);
  if (decision.needs.length === 0) return isUpdate ? guardOldVersion(kind, review) : allow;

  if (isOwnMirrorPod(request, workload)) {
    return { allowed: true, auditAnnotations: record(staticRecordOf(workload, decision.needs, circumstances), review) };
  }
  if (request.subResource !== "ephemeralcontainers") return judge(kind, workload, decision, review);
  return judgeDebugging(workload, decision, review).then(({ isPermitted, response }) =>
    isPermitted ? judge(kind, workload, decision, review) : response,
  );
}

function judge(kind: WorkloadKind, workload: Workload, decision: Decision, review: Review): Answer {
  const { request } = review;
  if (!decision.allowed) return refuse(workload, decision, review);
  // The deployment controller copies a Deployment's annotations to its ReplicaSet.
  const isTrusted =
    actsForOwner(request) ||
    (isBuiltInController(request.userInfo?.username) &&
      kind !== podKind &&
      keepsPods(kind, request.oldObject, request.object));
  return isTrusted ? admit(workload, decision, review) : admitForHolder(kind, workload, review);
}

async function admitForHolder(kind: WorkloadKind, workload: Workload, review: Review): Promise<AdmissionResponse> {
  const { request, sources, profile } = review;
  const [policy, now] = [{ profile, allowlists: sources.allowlists() }, sources.now()];
  const admissions = admissionsOf(workload, policy, now);
  const admission = await admissionHeld(admissions, review);
  if (admission) {
    const oldMayLiveOn = request.operation === "UPDATE" && (!ownAllowlistOf(admission) || kind.kind === "StatefulSet");
    const response = oldMayLiveOn ? await guardOldVersion(kind, review) : allow;
    return response === allow ? admit(workload, admission, review) : response;
  }

  const [{ allowlist, sidecars = [] } = {}, username] = [admissions[0], request.userInfo?.username ?? ""];
  const judged = sidecars.length > 0 ? partSidecars(workload, policy, now).rest : workload;
  const closest = allowlist && { allowlist, differences: [requesterDifference(username, allowlist)] };
  const summary = `${describeWorkload(workload)} needs an allowlist, so only a holder may create or change it.`;
  const denial: Denial = { allowed: false, needs: needsOf(judged, profile), judged, closest };
  return refuse(workload, denial, review, explainNonHolder(summary, username, allowlist));
}

/** One that needs no holder, or else one whose allowlist the requester holds. */
async function admissionHeld(admissions: Admission[], { request, sources }: Review): Promise<Admission | undefined> {
  const bySidecars = admissions.find((it) => !ownAllowlistOf(it));
  if (bySidecars) return bySidecars;
  const held = await firstHeld(collect(admissions, ownAllowlistOf), request.userInfo, sources.mayUse);
  return held && admissions.find(({ allowlist }) => allowlist === held);
}

function admit(workload: Workload, admission: Admission, review: Review): AdmissionResponse {
  const circumstances = circumstancesOf(review);
  return {
    allowed: true,
    warnings: asWarnings([...expiryWarnings(admission, circumstances.now), ...deviceWarnings(workload)]),
    auditAnnotations: record(admittedRecordOf(workload, admission, circumstances), review),
  };
}

/**
 * An update may leave the old privilege in force: a container has its devices already, and a StatefulSet has its old
 * revision. A template that nothing admits starts no pod, so anyone may mend that.
 */
async function guardOldVersion(kind: WorkloadKind, review: Review): Promise<AdmissionResponse> {
  const { request, sources, profile } = review;
  const before = undebugged(workloadOf(kind, request.oldObject, review));
  const policy = { profile, allowlists: sources.allowlists() };
  const standing = needsItsOwn(before, policy) ? standingOf(before, policy, sources.now()) : undefined;
  if (!standing || (kind !== podKind && standing.matches.length === 0)) return allow;
  const part = request.subResource ? `its ${printable(request.subResource)}` : "it";
  const summary = `${describeWorkload(before)} needs an allowlist, so only a holder may change ${part}.`;
  return requireHolder([{ ...standing, summary }], review);
}

/** The namespace is the request's, whatever the object claims. */
export function workloadOf(kind: WorkloadKind, object: unknown, { request, overlook, redactor }: Review): Workload {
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

/** `asNonHolder` is the explanation, where nothing is wrong but the requester. */
function refuse(workload: Workload, denial: Denial, review: Review, asNonHolder?: string[]): Answer {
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
  try {
    const documents = coverWorkloads([{ workload, needs }], [], { hidesValues: true }).map(({ document }) => document);
    return ["---", writeDocuments(documents)];
  } catch (error) {
    return [`No allowlist can be generated: ${printable(messageOf(error), 1000)}`];
  }
}
