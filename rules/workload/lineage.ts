import type { WorkloadRef } from "../../schemas/records/workload-summary.ts";
import { namespaceOf, type Workload } from "./workload.ts";

/** The controllers that stand between a workload and its pods, and what their names add to that workload's. */
const intermediaries = new Map([
  ["ReplicaSet", { parent: "Deployment", suffix: /-[a-z0-9]+$/ }],
  ["Job", { parent: "CronJob", suffix: /-\d+$/ }],
]);

/**
 * The workloads that an object may belong to, innermost first. A pod's Deployment or CronJob is told by its owner's name,
 * since a pod can come for review before a watch has shown its owner.
 */
export function lineageOf(workload: Workload): WorkloadRef[] {
  const { kind, name, owner } = workload;
  const inNamespace = (it: { kind: string; name: string }) => ({ namespace: namespaceOf(workload), ...it });
  if (!owner) return [inNamespace({ kind, name })];
  if (kind !== "Pod")
    return [{ kind, name }, ...(intermediaries.get(kind)?.parent === owner.kind ? [owner] : [])].map(inNamespace);
  const above = intermediaries.get(owner.kind);
  const parents = above?.suffix.test(owner.name)
    ? [{ kind: above.parent, name: owner.name.replace(above.suffix, "") }]
    : [];
  return [owner, ...parents].map(inNamespace);
}

/** One string for each workload. */
export function workloadId({ namespace, kind, name }: WorkloadRef): string {
  return `${namespace}/${kind}/${name}`;
}
