import { isRecord, textAt, valueAt } from "../../../rules/documents/values.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { podKind } from "../../../schemas/workload.ts";
import { reviewWorkload } from "./review-workload.ts";
import type { Review } from "./sources.ts";

/** The API server copies a binding's annotations to its pod, so a binding is judged as that update of the pod. */
export async function reviewBinding(review: Review): Promise<AdmissionResponse> {
  const { request, sources } = review;
  const name = textAt(request.object, ["metadata", "name"]) ?? request.name ?? "";
  const pod = await sources.livePod(request.namespace ?? "", name);
  // One could be created before the binding takes effect.
  if (!pod) throw new HallpassError("invalid", `there is no pod ${name}`);
  const merged = (field: "labels" | "annotations") => {
    const added = valueAt(request.object, ["metadata", field]);
    return { ...pod.metadata[field], ...(isRecord(added) ? added : {}) };
  };
  const object = {
    ...pod,
    metadata: { ...pod.metadata, labels: merged("labels"), annotations: merged("annotations") },
  };
  return reviewWorkload({
    ...review,
    request: { ...request, kind: podKind, operation: "UPDATE", subResource: "binding", object, oldObject: pod },
  });
}
