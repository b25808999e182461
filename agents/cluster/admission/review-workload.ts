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
import { isHarmlessUpdate, keepsPods } from "../../../rules/admission/harmless-update.ts";
import { isOwnMirrorPod } from "../../../rules/admission/mirror.ts";
import { admittedRecordOf, staticRecordOf } from "../../../rules/admission/record.ts";
import { decideForReplicas } from "../../../rules/admission/replicas.ts";
import { deviceWarnings } from "../../../rules/cdi/warnings.ts";
import { collect } from "../../../rules/collect.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { isSameJson, textAt } from "../../../rules/documents/values.ts";
import { actsForOwner, isBuiltInController } from "../../../rules/holders/controllers.ts";
import { explainNonHolder, requesterDifference } from "../../../rules/holders/explain.ts";
import { firstHeld } from "../../../rules/holders/holders.ts";
import { partSidecars } from "../../../rules/matching/sidecars.ts";
import { containerStatusesOf } from "../../../rules/nodes/placed-pod.ts";
import { undebugged } from "../../../rules/sync/usage.ts";
import { printable } from "../../../rules/text/printable.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import { describeWorkload, type Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { podKind, type WorkloadKind, workloadKinds } from "../../../schemas/workload.ts";
import { refuse } from "./refuse.ts";
import { requireHolder } from "./require-holder.ts";
import { allow, asWarnings } from "./responses.ts";
import { judgeConnection } from "./review-connection.ts";
import { type Answer, circumstancesOf, type Review, record } from "./sources.ts";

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
  const policy = { profile, allowlists: sources.allowlists() };
  const owner =
    kind === podKind && actsForOwner(request) && textAt(request.object, ["metadata", "ownerReferences", 0, "uid"]);
  const decision = owner
    ? decideForReplicas(workload, owner, policy, circumstances.now)
    : decide(workload, policy, circumstances.now);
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
  // What a node says of a sidecar decides what is observed, and which tags a revocation stops.
  const isGuarded =
    needsItsOwn(before, policy) ||
    !isSameJson(containerStatusesOf(request.oldObject), containerStatusesOf(request.object));
  const standing = isGuarded ? standingOf(before, policy, sources.now()) : undefined;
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
