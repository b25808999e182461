import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import type { WorkloadRef } from "../../schemas/records/workload-summary.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { unique } from "../text/order.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { coverageOf } from "./connect.ts";
import { allowlistsUsed, decide } from "./decide.ts";

/** An unfinished pod that needs an allowlist. */
export interface RunningPod {
  workload: Workload;
  profile: ProfileName;
  /** The same for all the pods of one controller. */
  family: string;
  owner?: Owner;
  /** Those that its containers name, and those that its node says they run. */
  digests: string[];
}

/** What would be refused without a pass: such a pod, or the template of a controller that may yet make one. */
export interface Dependent extends RunningPod {
  /** The workload as people know it: a pod's Deployment, say. */
  partOf: WorkloadRef;
}

/** The allowlists that would admit the pod if it were created at that moment. */
export function admittedBy(pod: RunningPod, allowlists: AllowlistIndex, now: number): string[] {
  return usedBy(pod, allowlists, now).map(({ name }) => name);
}

function usedBy({ workload, profile }: RunningPod, allowlists: AllowlistIndex, now: number): Allowlist[] {
  const decision = decide(withoutEphemeralContainers(workload), { profile, allowlists }, now);
  return decision.allowed ? allowlistsUsed(decision) : [];
}

/** Every allowlist that fits the pod, or did until it expired or was withdrawn. */
export function matchingAllowlistNames(pod: RunningPod, allowlists: AllowlistIndex): string[] {
  return unique(fittingAt(pod, allowlists, beforeAnyExpiry).map(({ name }) => name));
}

export function fittingAt({ workload, profile }: RunningPod, allowlists: AllowlistIndex, now: number): Allowlist[] {
  const { matches = [], sidecars = [] } =
    coverageOf(withoutEphemeralContainers(workload), { profile, allowlists }, now) ?? {};
  return unique([...matches, ...sidecars.map(({ allowlist }) => allowlist)]);
}

/** Every allowlist that could have a part in admitting the pod. Its label rules out all others but its sidecars'. */
export function usableBy(pod: RunningPod, allowlists: AllowlistIndex, now: number): Allowlist[] {
  const [used, requested] = [usedBy(pod, allowlists, now), requestedAllowlist(pod.workload)];
  if (used.length === 0) return [];
  const isUsable = ({ name, terms }: Allowlist) => terms.sidecar || (requested ?? name) === name;
  return unique([...used, ...fittingAt(pod, allowlists, now).filter(isUsable)]);
}

/** Those that admit it now, or else last did. */
export function allowlistsOfPod(pod: RunningPod, allowlists: AllowlistIndex, now: number): string[] {
  const current = admittedBy(pod, allowlists, now);
  return current.length > 0 ? current : admittedBy(pod, allowlists, beforeAnyExpiry);
}

/** How many workloads have each allowlist. */
export function dependentWorkloads(pods: RunningPod[], allowlists: AllowlistIndex, now: number): Map<string, number> {
  const families = new Map<string, Set<string>>();
  for (const pod of pods) {
    for (const name of allowlistsOfPod(pod, allowlists, now)) {
      families.set(name, (families.get(name) ?? new Set<string>()).add(pod.family));
    }
  }
  return new Map([...families].map(([name, { size }]) => [name, size]));
}

/** A pod's replacement has none of its ephemeral containers. */
export function withoutEphemeralContainers(pod: Workload): Workload {
  return pod.spec.ephemeralContainers ? { ...pod, spec: { ...pod.spec, ephemeralContainers: undefined } } : pod;
}
