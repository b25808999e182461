import { canonicalJson } from "../../schemas/canonical-json.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import { sha256 } from "../catalog/keys.ts";
import { pinnedFieldsOf } from "../exact/pinned.ts";
import { compareText } from "../text/order.ts";
import { requestedAllowlist, serviceAccountOf, type Workload } from "../workload/workload.ts";

/** A live object of a workload's kind. */
export interface FamilyMember {
  uid: string;
  owner: Owner | undefined;
  workload: Workload;
}

/** What people think of as one workload: a Deployment, say, and the Pods of its ReplicaSets. */
export interface Family {
  /** That of its topmost member. */
  uid: string;
  /** `Deployment` and its name, or the kind of a controller of Pods that we do not read. */
  head: Pick<Workload, "kind" | "name" | "namespace">;
  /** Its template if it has one, and then one Pod of each shape. */
  workloads: Workload[];
}

export const replicaKinds = ["Pod", "ReplicaSet", "Job"];

export function familiesOf(members: FamilyMember[]): Family[] {
  const byUid = new Map(members.map((member) => [member.uid, member]));
  const families = new Map<string, Family & { shapes: Set<string> }>();
  // Templates come before Pods, so that a Pod which adds nothing to its template is left out.
  for (const member of members.toSorted(
    (a, b) => Number(a.workload.kind === "Pod") - Number(b.workload.kind === "Pod"),
  )) {
    const top = topOf(member, byUid);
    const { workload } = member;
    // A ReplicaSet or a Job holds a revision of its owner's template. What runs of it shows in its Pods.
    if (top !== member && workload.kind !== "Pod") continue;
    // An operator's DaemonSets are workloads of their own, and must not share their privileges. Its Pods are replicas.
    const owner = replicaKinds.includes(top.workload.kind) ? top.owner : undefined;
    const { kind, name } = owner ?? top.workload;
    const key = owner ? `${owner.uid} ${workload.namespace} ${serviceAccountOf(top.workload)}` : top.uid;
    const family = families.get(key) ?? {
      uid: top.uid,
      head: { kind, name, namespace: workload.namespace },
      workloads: [],
      shapes: new Set(),
    };
    families.set(key, family);
    const shape = fingerprintOf(workload);
    if (!family.shapes.has(shape)) family.workloads.push(workload);
    family.shapes.add(shape);
  }
  const order = ({ head }: Family) => `${head.namespace} ${head.name} ${head.kind}`;
  return [...families.values()].sort((a, b) => compareText(order(a), order(b)));
}

function topOf(member: FamilyMember, byUid: Map<string, FamilyMember>): FamilyMember {
  let top = member;
  // Owners can form a ring.
  for (let depth = 0; depth < 8; depth++) top = byUid.get(top.owner?.uid ?? "") ?? top;
  return top.owner && byUid.has(top.owner.uid) ? member : top;
}

/** Equal for two workloads that no allowlist can tell apart. */
export function fingerprintOf(workload: Workload): string {
  return sha256(canonicalJson([pinnedFieldsOf(workload), requestedAllowlist(workload)]));
}
