import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { mirrorAnnotation } from "../../schemas/kubernetes/markers.ts";
import { valueAt } from "../documents/values.ts";
import type { Workload } from "./workload.ts";

/** A node runs its static pods whatever we say. Refusing the copy that it registers would only hide one. */
export function isOwnMirrorPod({ operation, userInfo, object }: AdmissionRequest, pod: Workload): boolean {
  if (operation !== "CREATE" || !isMirrorPod(pod)) return false;
  const node = valueAt(object, ["spec", "nodeName"]);
  return (
    typeof node === "string" &&
    userInfo?.username === `system:node:${node}` &&
    (userInfo.groups?.includes("system:nodes") ?? false)
  );
}

export function isMirrorPod({ kind, annotations }: Workload): boolean {
  return kind === "Pod" && annotations[mirrorAnnotation] !== undefined;
}
