import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { hasAddons } from "../admission/addons.ts";
import { allowlistsReached, type ConnectionAttempt, coverageOf, explainNoConnect } from "../admission/connect.ts";
import { isInvalidated } from "../admission/decide.ts";
import { valueAt } from "../documents/values.ts";
import { describeWorkload, type Workload } from "../workload/workload.ts";
import { requireHolder } from "./indirect.ts";
import { actionOf, policyOf, type Review } from "./review.ts";
import { type Finding, isViolation, ordinary } from "./verdict.ts";

/** A CONNECT comes without its pod. */
export async function checkConnection(review: Review): Promise<Finding> {
  const { request, lookups } = review;
  const pod = await lookups.pod(request.namespace ?? "", podNameIn(request.name ?? ""));
  if (!pod) return ordinary;
  return checkAttempt([pod], { action: actionOf(request), containers: containersAskedFor(request, pod) }, review);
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

/** `states` are all that the pod has during the connection. */
export async function checkAttempt(states: Workload[], attempt: ConnectionAttempt, review: Review): Promise<Finding> {
  const { request, config, lookups } = review;
  const [policy, now] = [policyOf(review), lookups.now()];
  const coverages = states
    .flatMap((pod) => coverageOf(pod, policy, now) ?? [])
    .filter((it) => it.needsItsOwn || allowlistsReached(it, attempt).length > 0);
  const coverage = coverages.find((it) => explainNoConnect(it, attempt)) ?? coverages[0];
  if (!coverage) return ordinary;

  const { workload, needs, matches } = coverage;
  // No allowlist has a say in an add-on or a static pod, so those are left to whoever may use every allowlist.
  const isAddon =
    hasAddons(config.enforcement, request.namespace) && matches.length === 0 && !isInvalidated(workload, policy, now);
  const connection = { workload, needs, action: attempt.action, allowlists: allowlistsReached(coverage, attempt) };
  const reasons = explainNoConnect(isAddon ? { ...coverage, needsItsOwn: false } : coverage, attempt);
  if (reasons) return { outcome: "no-connect", reasons, ...connection };
  const summary = `${attempt.action} is refused for ${describeWorkload(workload)}: only a holder may connect to it.`;
  const holder = await requireHolder(coverage.needsItsOwn ? [{ ...coverage, summary }] : [], review);
  if (isViolation(holder)) return { outcome: "no-connect", reasons: holder.reasons, ...connection };
  return { outcome: "connected", ...connection };
}
