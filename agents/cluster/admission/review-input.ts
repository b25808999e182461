import { standingOf } from "../../../rules/admission/connect.ts";
import { textAt } from "../../../rules/documents/values.ts";
import { serviceAccountUser, successorsOf } from "../../../rules/holders/holders.ts";
import { inputKey } from "../../../rules/holders/inputs.ts";
import { undebugged } from "../../../rules/sync/usage.ts";
import { printable } from "../../../rules/text/printable.ts";
import { describeWorkload } from "../../../rules/workload/workload.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import { requireHolder } from "./require-holder.ts";
import type { Review } from "./sources.ts";

/** A write of a ConfigMap or a Secret. Only its name is read. */
export async function reviewInput(review: Review): Promise<AdmissionResponse> {
  const { request, sources, profile } = review;
  const name = textAt(request.object, ["metadata", "name"]) ?? request.name ?? "";
  const [allowlists, now] = [sources.allowlists(), sources.now()];
  const consumers = sources.consumersOf(inputKey(request.namespace ?? "", request.kind.kind, name)).map((workload) => {
    const { needs = [], matches = [] } = standingOf(undebugged(workload), { profile, allowlists }, now) ?? {};
    return {
      workload,
      needs,
      matches: matches.length > 0 ? matches : successorsOf(workload, needs, allowlists, now),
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
