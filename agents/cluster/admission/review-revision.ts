import { choosesRevision } from "../../../rules/holders/revisions.ts";
import { describeWorkload } from "../../../rules/workload/workload.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import { requireHolder } from "./require-holder.ts";
import { allow } from "./responses.ts";
import type { Review } from "./sources.ts";

/** A ControllerRevision is a patch that any StatefulSet may adopt, so there is no telling which allowlist its pods would use. */
export async function reviewRevision(review: Review): Promise<AdmissionResponse> {
  const { kind, namespace, name = "" } = review.request;
  if (!choosesRevision(review.request)) return allow;
  const workload = { kind: kind.kind, namespace, name };
  const summary = `This write of ${describeWorkload(workload)} could choose the template of a controller's pods. Change the controller's own template instead.`;
  return requireHolder([{ workload, needs: [], matches: [], summary }], review);
}
