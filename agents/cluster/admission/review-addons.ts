import { isWithdrawn } from "../../../rules/admission/decide.ts";
import { keepsPods } from "../../../rules/admission/harmless-update.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { isAddonOwner, workloadKey } from "../../../rules/holders/addons.ts";
import { actsForOwner, isBuiltInController } from "../../../rules/holders/controllers.ts";
import { controllerOf } from "../../../rules/workload/read.ts";
import { podKind } from "../../../schemas/workload.ts";
import { kindOf, reviewWorkload, workloadOf } from "./review-workload.ts";
import { type Answer, audited, type Review } from "./sources.ts";

/** Reviews a workload in `kube-system`, where add-ons are only audited, and keeps the list that tells them from the rest. */
export function reviewAmongAddons(review: Review, isFromManager: boolean): Answer {
  const { request, sources, profile } = review;
  const kind = kindOf(request);
  if (actsForOwner(request)) {
    // A revocation or an expiry also holds for what was there before Hallpass.
    const isAddon =
      isAddonOwner(controllerOf(request.object), sources.enforced.list()) &&
      !isWithdrawn(
        workloadOf(kind, request.object, review),
        { profile, allowlists: sources.allowlists() },
        sources.now(),
      );
    return reviewWorkload(isAddon ? audited(review) : review);
  }
  const setsTemplate = kind !== podKind && !keepsPods(kind, request.oldObject, request.object);
  if (!setsTemplate || request.dryRun || isBuiltInController(request.userInfo?.username)) return reviewWorkload(review);

  const workload = workloadOf(kind, request.object, review);
  return Promise.resolve(reviewWorkload(review)).then(async (response) => {
    // Neither a refused request nor a repair in an emergency may take an add-on's standing away.
    const isRepair = request.operation === "UPDATE" && response.auditAnnotations?.["break-glass"] !== undefined;
    if (isFromManager) await sources.enforced.remove(workloadKey(workload));
    else if (response.allowed && !isRepair && needsOf(workload, profile).length > 0)
      await sources.enforced.add(workloadKey(workload));
    return response;
  });
}
