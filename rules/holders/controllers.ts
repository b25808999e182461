import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { valueAt } from "../documents/values.ts";

const account = (name: string) => `system:serviceaccount:kube-system:${name}-controller`;

/** The kinds that each of Kubernetes' own controllers makes from an owner's template. */
export const kindsMadeBy: ReadonlyMap<string, readonly string[]> = new Map([
  [account("daemon-set"), ["Pod"]],
  [account("replicaset"), ["Pod"]],
  [account("replication"), ["Pod"]],
  [account("statefulset"), ["Pod"]],
  [account("job"), ["Pod"]],
  [account("deployment"), ["ReplicaSet"]],
  [account("cronjob"), ["Job"]],
  // Without --use-service-account-credentials, they all have this name.
  ["system:kube-controller-manager", ["Pod", "ReplicaSet", "Job"]],
]);

export function isBuiltInController(username: string | undefined): boolean {
  return kindsMadeBy.has(username ?? "");
}

/** Whether a built-in controller is creating what its owner's template describes. That template needed a holder. */
export function actsForOwner({ operation, kind, userInfo, object }: AdmissionRequest): boolean {
  if (operation !== "CREATE" || !kindsMadeBy.get(userInfo?.username ?? "")?.includes(kind.kind)) return false;
  const owners = valueAt(object, ["metadata", "ownerReferences"]);
  return Array.isArray(owners) && owners.some((owner) => valueAt(owner, ["controller"]) === true);
}
