import { podKind } from "../../schemas/kubernetes/workload.ts";
import { hasAddons, isAddonOwner, isFromAddonManager, workloadKey } from "../admission/addons.ts";
import { isInvalidated } from "../admission/decide.ts";
import { keepsPods } from "../admission/harmless-update.ts";
import { needsOf } from "../constraints/profiles.ts";
import { actsForOwner, isBuiltInController } from "../holders/controllers.ts";
import { controllerOf } from "../workload/read.ts";
import { kindOf, policyOf, type Review, workloadOf } from "./review.ts";
import { isViolation, type Verdict } from "./verdict.ts";

type ListChange = { verb: "add" | "remove"; key: string };

function isAmongAddons({ type, config, request }: Review): boolean {
  return type === "workload" && hasAddons(config.enforcement, request.namespace);
}

/** Whether a controller is making this for an add-on. A revocation or an expiry also holds for what was there before Hallpass. */
export function isAddonReplica(review: Review): boolean {
  const { request, lookups } = review;
  if (!isAmongAddons(review) || !actsForOwner(request)) return false;
  return (
    isAddonOwner(controllerOf(request.object), lookups.enforced.list()) &&
    !isInvalidated(workloadOf(request.object, review), policyOf(review), lookups.now())
  );
}

/** What a verdict does to the list that tells people's controllers in `kube-system` from add-ons. */
export function enforcedListChange(verdict: Verdict, review: Review): ListChange | undefined {
  const { request, config, profile } = review;
  if (!isAmongAddons(review) || verdict.error !== undefined) return undefined;
  const kind = kindOf(request);
  const setsTemplate = kind !== podKind && !keepsPods(kind, request.oldObject, request.object);
  if (!setsTemplate || request.dryRun || isBuiltInController(request.userInfo?.username)) return undefined;

  const workload = workloadOf(request.object, review);
  if (isFromAddonManager(config.enforcement, request)) return { verb: "remove", key: workloadKey(workload) };
  // An add-on stays one after a refused request, and after a repair in an emergency.
  const isRefused = isViolation(verdict) && verdict.mode === "enforce";
  const staysAddon = verdict.outcome === "break-glass" ? request.operation === "UPDATE" : isRefused;
  return staysAddon || needsOf(workload, profile).length === 0
    ? undefined
    : { verb: "add", key: workloadKey(workload) };
}
