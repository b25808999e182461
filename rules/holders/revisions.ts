import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { isRecord, valueAt } from "../documents/values.ts";

/** A revision is a patch of its StatefulSet, which Go decodes in any case. These keys decide its pods, and their namespace. */
export const revisionKeys = "^(spec|metadata)$";

const revisionKey = new RegExp(revisionKeys, "iu");

/** Whether a ControllerRevision, or a StatefulSet's status, could have a controller make pods from a template that we never saw. */
export function choosesRevision({ kind, object, oldObject }: AdmissionRequest): boolean {
  const current = ["status", "currentRevision"];
  if (kind.kind === "StatefulSet") return valueAt(object, current) !== valueAt(oldObject, current);
  const data = valueAt(object, ["data"]);
  return isRecord(data) ? Object.keys(data).some((key) => revisionKey.test(key)) : data !== undefined;
}
