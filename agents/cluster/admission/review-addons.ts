import { decide } from "../../../rules/admission/decide.ts";
import { keepsPods } from "../../../rules/admission/harmless-update.ts";
import { timeless } from "../../../rules/allowlist/expiry.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { isAddonOwner, workloadKey } from "../../../rules/holders/addons.ts";
import { actsForOwner, isBuiltInController } from "../../../rules/holders/controllers.ts";
import { controllerOf } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import { podKind } from "../../../schemas/workload.ts";
import { kindOf, reviewWorkload, workloadOf } from "./review-workload.ts";
import { type Answer, audited, type Review } from "./sources.ts";

/** Reviews a workload in `kube-system`, where add-ons are only audited, and keeps the list that tells them from the rest. */
export function reviewAmongAddons(review: Review, isFromManager: boolean): Answer {
  const { request, sources, profile } = review;
  const kind = kindOf(request);
  if (actsForOwner(request)) {
    const isAddon =
      isAddonOwner(controllerOf(request.object), sources.enforced.list()) &&
      !isWithdrawn(workloadOf(kind, request.object, review), review);
    return reviewWorkload(isAddon ? audited(review) : review);
  }
  const setsTemplate = kind !== podKind && !keepsPods(kind, request.oldObject, request.object);
  if (!setsTemplate || request.dryRun || isBuiltInController(request.userInfo?.username)) return reviewWorkload(review);

  const workload = workloadOf(kind, request.object, review);
  return Promise.resolve(reviewWorkload(review)).then(async (response) => {
    if (isFromManager) await sources.enforced.remove(workloadKey(workload));
    // A refused request must not take an add-on's standing away.
    else if (response.allowed && needsOf(workload, profile).length > 0)
      await sources.enforced.add(workloadKey(workload));
    return response;
  });
}

/** A revocation or an expiry also holds for what was there before Hallpass. */
function isWithdrawn(workload: Workload, { profile, sources }: Review): boolean {
  const policy = { profile, allowlists: sources.allowlists() };
  const decision = decide(workload, policy, sources.now());
  return !decision.allowed && (decision.revoked !== undefined || decide(workload, policy, timeless).allowed);
}
