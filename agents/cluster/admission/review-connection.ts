import {
  type Attempt,
  allowlistsReached,
  connectionObjection,
  type Standing,
  standingOf,
} from "../../../rules/admission/connect.ts";
import { isWithdrawn } from "../../../rules/admission/decide.ts";
import { connectionRecordOf } from "../../../rules/admission/record.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { explainNonHolder } from "../../../rules/holders/explain.ts";
import { holdsAny } from "../../../rules/holders/holders.ts";
import { describeWorkload, type Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { breakGlass } from "./break-glass.ts";
import { allow, violation } from "./responses.ts";
import { circumstancesOf, type Review, record } from "./sources.ts";

const actions = new Map([
  ["PodExecOptions", "exec"],
  ["PodAttachOptions", "attach"],
  ["PodPortForwardOptions", "port-forward"],
  ["PodProxyOptions", "proxy"],
]);

export function actionOf({ kind, operation }: AdmissionRequest): string {
  return operation === "CONNECT" ? (actions.get(kind.kind) ?? "a connection") : operation.toLowerCase();
}

/** A CONNECT comes without its pod. */
export async function reviewConnection(review: Review): Promise<AdmissionResponse> {
  const { request, sources } = review;
  const pod = await sources.pod(request.namespace ?? "", podNameIn(request.name ?? ""));
  if (!pod) return allow;
  const attempt = { action: actionOf(request), containers: containersAskedFor(request, pod) };
  return (await judgeConnection([pod], attempt, review)).response;
}

/** A proxy's target may also be `NAME:PORT` or `SCHEME:NAME:PORT`. */
function podNameIn(target: string): string {
  const parts = target.split(":");
  return parts[parts.length === 3 ? 1 : 0] ?? "";
}

/** A forwarded port is the pod's, and reaches into no container. With no name given, the API server will pick one. */
function containersAskedFor({ kind, object }: AdmissionRequest, pod: Workload): string[] {
  if (kind.kind === "PodPortForwardOptions" || kind.kind === "PodProxyOptions") return [];
  const name = valueAt(object, ["container"]);
  return typeof name === "string" && name !== "" ? [name] : pod.spec.containers.map(({ name }) => name);
}

/** Judges a connection, given each state that the pod has during it, and records the attempt. */
export async function judgeConnection(
  states: Workload[],
  attempt: Attempt,
  review: Review,
): Promise<{ isPermitted: boolean; response: AdmissionResponse }> {
  const circumstances = circumstancesOf(review);
  const policy = { profile: review.profile, allowlists: review.sources.allowlists() };
  const standings = states
    .flatMap((pod) => standingOf(pod, policy, circumstances.now) ?? [])
    .filter((it) => it.needsItsOwn || allowlistsReached(it, attempt).length > 0);
  const standing = standings.find((it) => connectionObjection(it, attempt)) ?? standings[0];
  if (!standing) return { isPermitted: true, response: allow };

  // No allowlist has a say in an add-on or a static pod, so those are left to whoever may use every allowlist.
  const isAddon =
    review.hasAddons && standing.matches.length === 0 && !isWithdrawn(standing.workload, policy, circumstances.now);
  const lines =
    connectionObjection(isAddon ? { ...standing, needsItsOwn: false } : standing, attempt) ??
    (await holderObjection(standing, attempt, review));
  const excused = lines && breakGlass({ ...standing, action: attempt.action, lines }, review);
  if (excused) return { isPermitted: false, response: excused };
  const auditAnnotations = record(connectionRecordOf(standing, attempt, !lines, circumstances), review);
  return {
    isPermitted: !lines,
    response: lines ? violation(review.mode, lines, auditAnnotations) : { allowed: true, auditAnnotations },
  };
}

async function holderObjection(
  { workload, needsItsOwn, matches }: Standing,
  { action }: Attempt,
  { request: { userInfo }, sources }: Review,
): Promise<string[] | undefined> {
  if (!needsItsOwn || (await holdsAny(matches, userInfo, sources.mayUse))) return undefined;
  const summary = `${action} is refused for ${describeWorkload(workload)}: only a holder may connect to it.`;
  return explainNonHolder(summary, userInfo?.username ?? "", matches[0]);
}
