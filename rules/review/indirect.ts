import { coverageOf } from "../admission/connect.ts";
import { withoutEphemeralContainers } from "../admission/running-pods.ts";
import { textAt } from "../documents/values.ts";
import { explainNonHolder } from "../holders/explain.ts";
import { holdsAny, serviceAccountUser, successorsOf } from "../holders/holders.ts";
import { inputKey } from "../holders/inputs.ts";
import { choosesRevision } from "../holders/revisions.ts";
import { printable } from "../text/printable.ts";
import { describeWorkload } from "../workload/workload.ts";
import { actionOf, policyOf, type Review } from "./review.ts";
import { type Awaitable, type Finding, type HeldTarget, ordinary } from "./verdict.ts";

/** A write of a ConfigMap or a Secret. Only its name is read. */
export function checkInput(review: Review): Promise<Finding> {
  const { request, lookups } = review;
  const name = textAt(request.object, ["metadata", "name"]) ?? request.name ?? "";
  const [policy, now] = [policyOf(review), lookups.now()];
  const consumers = lookups.consumersOf(inputKey(request.namespace ?? "", request.kind.kind, name)).map((workload) => {
    const { needs = [], matches = [] } = coverageOf(withoutEphemeralContainers(workload), policy, now) ?? {};
    return {
      workload,
      needs,
      matches: matches.length > 0 ? matches : successorsOf(workload, needs, policy.allowlists, now),
      summary: `${request.kind.kind} ${printable(name, 253)} is read by ${describeWorkload(workload)}, so only a holder may write it.`,
    };
  });
  // An old template that nothing admits can start no pod, and must not lock out the holders of the current one.
  const current = consumers.filter(({ workload, matches }) => workload.kind === "Pod" || matches.length > 0);
  const affected = current.length > 0 ? current : consumers;
  return requireHolder(
    affected.filter(({ workload }) => serviceAccountUser(workload) !== request.userInfo?.username),
    review,
  );
}

/** A ControllerRevision is a patch that any StatefulSet may adopt, so there is no telling which allowlist its pods would use. */
export function checkRevision(review: Review): Awaitable<Finding> {
  const { kind, namespace, name = "" } = review.request;
  if (!choosesRevision(review.request)) return ordinary;
  const workload = { kind: kind.kind, namespace, name };
  const summary = `This write of ${describeWorkload(workload)} could choose the template of a controller's pods. Change the controller's own template instead.`;
  return requireHolder([{ workload, needs: [], matches: [], summary }], review);
}

/** A request is ordinary if its requester is a holder for each workload that it would affect. */
export async function requireHolder(targets: HeldTarget[], { request, lookups }: Review): Promise<Finding> {
  const held = await Promise.all(targets.map(({ matches }) => holdsAny(matches, request.userInfo, lookups.mayUse)));
  const target = targets[held.indexOf(false)];
  if (!target) return ordinary;
  const reasons = explainNonHolder(target.summary, request.userInfo?.username ?? "", target.matches[0]);
  return { outcome: "not-a-holder", action: actionOf(request), reasons, ...target };
}
