import { HallpassError } from "../../schemas/errors.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { coverageOf, needsItsOwn } from "../admission/connect.ts";
import { type Admission, admissionsOf, type Decision, decide, ownAllowlistOf } from "../admission/decide.ts";
import { isHarmlessUpdate, keepsPods } from "../admission/harmless-update.ts";
import { decideForReplicas } from "../admission/replicas.ts";
import { withoutEphemeralContainers } from "../admission/running-pods.ts";
import { collect } from "../collections/lists.ts";
import { needsOf } from "../constraints/profiles.ts";
import { isRecord, isSameJson, textAt, valueAt } from "../documents/values.ts";
import { actsForOwner, isBuiltInController } from "../holders/controllers.ts";
import { explainNonHolder, requesterDifference } from "../holders/explain.ts";
import { firstHeld } from "../holders/holders.ts";
import { splitSidecars } from "../matching/sidecars.ts";
import { containerStatusesOf } from "../nodes/placed-pod.ts";
import { printable } from "../text/printable.ts";
import { isOwnMirrorPod } from "../workload/mirror-pod.ts";
import { describeWorkload, type Workload } from "../workload/workload.ts";
import { checkAttempt } from "./connection.ts";
import { denied } from "./denial.ts";
import { requireHolder } from "./indirect.ts";
import { kindOf, policyOf, type Review, workloadOf } from "./review.ts";
import { type Awaitable, type Finding, failureOf, isViolation, ordinary } from "./verdict.ts";

/** Even if they leave a pod's spec alone, these decide where it runs and what is believed of it. */
const guardedSubresources = ["status", "binding"];

export function checkWorkload(review: Review): Awaitable<Finding> {
  const { request, lookups } = review;
  const kind = kindOf(request);
  const isUpdate = request.operation === "UPDATE";
  if (isUpdate && isHarmlessUpdate(kind, request.oldObject, request.object))
    return guardedSubresources.includes(request.subResource ?? "") ? checkOldVersion(review) : ordinary;

  const workload = workloadOf(request.object, review);
  const [policy, now] = [policyOf(review), lookups.now()];
  const owner =
    kind === podKind && actsForOwner(request) && textAt(request.object, ["metadata", "ownerReferences", 0, "uid"]);
  const decision = owner ? decideForReplicas(workload, owner, policy, now) : decide(workload, policy, now);
  if (decision.needs.length === 0) return isUpdate ? checkOldVersion(review) : ordinary;
  if (isOwnMirrorPod(request, workload)) return { outcome: "static", workload, needs: decision.needs };
  if (request.subResource === "ephemeralcontainers") return checkEphemeralContainers(workload, decision, review);
  return checkPrivileged(workload, decision, review);
}

/** The API server copies a binding's annotations to its pod, so a binding is judged as that update of the pod. */
export async function checkBinding(review: Review): Promise<Finding> {
  const { request, lookups } = review;
  const name = textAt(request.object, ["metadata", "name"]) ?? request.name ?? "";
  const pod = await lookups.livePod(request.namespace ?? "", name);
  // One could be created before the binding takes effect.
  if (!pod) throw new HallpassError("invalid", `there is no pod ${name}`);
  const merged = (field: "labels" | "annotations") => {
    const added = valueAt(request.object, ["metadata", field]);
    return { ...pod.metadata[field], ...(isRecord(added) ? added : {}) };
  };
  const metadata = { ...pod.metadata, labels: merged("labels"), annotations: merged("annotations") };
  const update = { kind: podKind, operation: "UPDATE", subResource: "binding", oldObject: pod };
  return checkWorkload({ ...review, request: { ...request, ...update, object: { ...pod, metadata } } });
}

/** The pod as it was counts too, or a container that spoils the match would shake off the allowlist that says no. */
async function checkEphemeralContainers(pod: Workload, decision: Decision, review: Review): Promise<Finding> {
  const before = workloadOf(review.request.oldObject, review);
  const added = pod.spec.ephemeralContainers?.filter(
    ({ name }) => !before.spec.ephemeralContainers?.some((it) => it.name === name),
  );
  const containers = added?.flatMap(({ targetContainerName }) => targetContainerName ?? []) ?? [];
  const states = decision.allowed ? [before, pod] : [before];
  const access = await checkAttempt(states, { action: "an ephemeral container", containers }, review);
  if (isViolation(access)) return access;
  const connection = access.outcome === "connected" ? access : undefined;
  try {
    return { ...(await checkPrivileged(pod, decision, review)), connection };
  } catch (error) {
    // Where a failure blocks nothing, the connection is made, and must be on record.
    return { ...failureOf(error, review), connection };
  }
}

function checkPrivileged(workload: Workload, decision: Decision, review: Review): Awaitable<Finding> {
  const { request } = review;
  if (!decision.allowed) return denied(workload, decision, review);
  // The deployment controller copies a Deployment's annotations to its ReplicaSet.
  const isTrusted =
    actsForOwner(request) ||
    (isBuiltInController(request.userInfo?.username) &&
      workload.kind !== "Pod" &&
      keepsPods(kindOf(request), request.oldObject, request.object));
  return isTrusted ? { outcome: "admitted", workload, admission: decision } : checkRequester(workload, review);
}

async function checkRequester(workload: Workload, review: Review): Promise<Finding> {
  const { request, lookups, profile } = review;
  const [policy, now] = [policyOf(review), lookups.now()];
  const admissions = admissionsOf(workload, policy, now);
  const admission = await admissionHeld(admissions, review);
  if (admission) {
    const oldMayLiveOn =
      request.operation === "UPDATE" && (!ownAllowlistOf(admission) || workload.kind === "StatefulSet");
    const old = oldMayLiveOn ? await checkOldVersion(review) : ordinary;
    return isViolation(old) ? old : { outcome: "admitted", workload, admission };
  }

  const [{ allowlist, sidecars = [] } = {}, username] = [admissions[0], request.userInfo?.username ?? ""];
  const judged = sidecars.length > 0 ? splitSidecars(workload, policy, now).rest : workload;
  const closest = allowlist && { allowlist, differences: [requesterDifference(username, allowlist)] };
  const summary = `${describeWorkload(workload)} needs an allowlist, so only a holder may create or change it.`;
  const denial = { allowed: false, needs: needsOf(judged, profile), judged, closest } as const;
  return denied(workload, denial, review, explainNonHolder(summary, username, allowlist));
}

/** One that needs no holder, or else one whose allowlist the requester holds. */
async function admissionHeld(admissions: Admission[], { request, lookups }: Review): Promise<Admission | undefined> {
  const bySidecars = admissions.find((it) => !ownAllowlistOf(it));
  if (bySidecars) return bySidecars;
  const held = await firstHeld(collect(admissions, ownAllowlistOf), request.userInfo, lookups.mayUse);
  return held && admissions.find(({ allowlist }) => allowlist === held);
}

/**
 * An update may leave the old privilege in force: a container has its devices already, and a StatefulSet has its old
 * revision. A template that nothing admits starts no pod, so anyone may mend that.
 */
function checkOldVersion(review: Review): Awaitable<Finding> {
  const { request, lookups } = review;
  const before = withoutEphemeralContainers(workloadOf(request.oldObject, review));
  const policy = policyOf(review);
  // What a node says of a sidecar decides what is observed, and which tags a revocation stops.
  const isGuarded =
    needsItsOwn(before, policy) ||
    !isSameJson(containerStatusesOf(request.oldObject), containerStatusesOf(request.object));
  const coverage = isGuarded ? coverageOf(before, policy, lookups.now()) : undefined;
  if (!coverage || (before.kind !== "Pod" && coverage.matches.length === 0)) return ordinary;
  const part = request.subResource ? `its ${printable(request.subResource)}` : "it";
  const summary = `${describeWorkload(before)} needs an allowlist, so only a holder may change ${part}.`;
  return requireHolder([{ ...coverage, summary }], review);
}
