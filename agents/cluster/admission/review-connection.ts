import { type Attempt, allowlistsReached, connectionObjection, standingOf } from "../../../rules/admission/connect.ts";
import { connectionRecordOf } from "../../../rules/admission/record.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { breakGlass } from "./break-glass.ts";
import { allow, violation } from "./responses.ts";
import { circumstancesOf, type Review, record } from "./sources.ts";

const actions = new Map([
  ["PodExecOptions", "exec"],
  ["PodAttachOptions", "attach"],
  ["PodPortForwardOptions", "port-forward"],
]);

export function actionOf({ kind, operation }: AdmissionRequest): string {
  return operation === "CONNECT" ? (actions.get(kind.kind) ?? "a connection") : operation.toLowerCase();
}

/** A CONNECT comes without its pod. */
export async function reviewConnection(review: Review): Promise<AdmissionResponse> {
  const { request, sources } = review;
  const pod = await sources.pod(request.namespace ?? "", request.name ?? "");
  if (!pod) return allow;
  return judgeConnection([pod], { action: actionOf(request), containers: containersAskedFor(request, pod) }, review)
    .response;
}

/** A forwarded port is the pod's, and reaches into no container. With no name given, the API server will pick one. */
function containersAskedFor({ kind, object }: AdmissionRequest, pod: Workload): string[] {
  if (kind.kind === "PodPortForwardOptions") return [];
  const name = valueAt(object, ["container"]);
  return typeof name === "string" && name !== "" ? [name] : pod.spec.containers.map(({ name }) => name);
}

/** Judges a connection, given each state that the pod has during it, and records the attempt. */
export function judgeConnection(
  states: Workload[],
  attempt: Attempt,
  review: Review,
): { isPermitted: boolean; response: AdmissionResponse } {
  const circumstances = circumstancesOf(review);
  const policy = { profile: review.profile, allowlists: review.sources.allowlists() };
  const standings = states
    .flatMap((pod) => standingOf(pod, policy, circumstances.now) ?? [])
    .filter((it) => it.needsItsOwn || allowlistsReached(it, attempt).length > 0);
  const standing = standings.find((it) => connectionObjection(it, attempt)) ?? standings[0];
  if (!standing) return { isPermitted: true, response: allow };

  const lines = connectionObjection(standing, attempt);
  const excused = lines && breakGlass({ ...standing, action: attempt.action, lines }, review);
  if (excused) return { isPermitted: false, response: excused };
  const auditAnnotations = record(connectionRecordOf(standing, attempt, !lines, circumstances), review);
  return {
    isPermitted: !lines,
    response: lines ? violation(review.mode, lines, auditAnnotations) : { allowed: true, auditAnnotations },
  };
}
