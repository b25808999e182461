import { isDeepStrictEqual } from "node:util";
import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { machineObjects, nodeAnnotationPrefix } from "../../schemas/kubernetes/machines.ts";
import { isRecord, valueAt } from "../documents/values.ts";
import { type FindMachine, machineOfUser } from "./machine.ts";

/** Why an agent may not make a write that authorization has let through. That sees no name on a create, and no field. */
export function denialReasonFor(
  { kind, userInfo, object, oldObject }: AdmissionRequest,
  find: FindMachine,
): string | undefined {
  const { node } = machineOfUser(userInfo?.username ?? "", find) ?? {};
  const name = valueAt(object, ["metadata", "name"]);
  if (node === undefined) return "this user has no Machine that names a Node";
  if (kind.kind === "Lease") return leaseDenialReason(object, node);
  const isOwn =
    kind.kind === "Node" && name === node && isDeepStrictEqual(othersPartOf(object), othersPartOf(oldObject));
  return isOwn
    ? undefined
    : `a node agent may change only its own Node's annotations that start with ${nodeAnnotationPrefix}`;
}

/** It shares a namespace with the Leases of admission's replicas, which are known by a label. */
function leaseDenialReason(lease: unknown, node: string): string | undefined {
  const at = (field: string) => valueAt(lease, ["metadata", field]);
  if (at("name") !== machineObjects.lease(node)) return `a node agent's only Lease is ${machineObjects.lease(node)}`;
  const extra = ["labels", "annotations", "finalizers", "ownerReferences"].find(
    (field) => Object.keys(at(field) ?? {}).length > 0,
  );
  return extra && `a node agent's Lease may have no ${extra}`;
}

/** The API server rewrites `managedFields` on every change. */
function othersPartOf(node: unknown): unknown {
  if (!isRecord(node) || !isRecord(node.metadata)) return node;
  const { annotations, managedFields: _, ...metadata } = node.metadata;
  const others = Object.entries(isRecord(annotations) ? annotations : {}).filter(
    ([key]) => !key.startsWith(nodeAnnotationPrefix),
  );
  return { ...node, metadata: { ...metadata, annotations: Object.fromEntries(others) } };
}
