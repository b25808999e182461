import { LRUCache } from "lru-cache";
import { nextEnd } from "../allowlist/expiry.ts";
import { isSameJson } from "../documents/values.ts";
import type { AllowlistIndex, Policy } from "../matching/allowlist-index.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { allowlistsUsed, type Decision, decide } from "./decide.ts";

interface LastPod {
  /** All that the decision rests on, but for the allowlists and the time. */
  facts: unknown;
  decision: Decision;
  from: number;
  until: number;
}

/** By the owner's UID. An index never changes, so its decisions go when it does. */
const lastPods = new WeakMap<AllowlistIndex, LRUCache<string, LastPod>>();

/** `decide`, for a controller's pod. Its replicas differ only in their names and their nodes, and share one decision. */
export function decideForReplicas(pod: Workload, owner: string, policy: Policy, now: number): Decision {
  const recent = lastPods.get(policy.allowlists) ?? new LRUCache({ max: 100 });
  lastPods.set(policy.allowlists, recent);
  const { nodeName, affinity, ...spec } = pod.spec;
  const facts = [policy.profile, pod.namespace, requestedAllowlist(pod), pod.annotations, spec];
  const last = recent.get(owner);
  if (last && now >= last.from && now < last.until && isSameJson(facts, last.facts)) return last.decision;

  const decision = decide(pod, policy, now);
  const used = decision.allowed ? allowlistsUsed(decision) : [];
  recent.set(owner, { facts, decision, from: now, until: nextEnd(used, now) });
  return decision;
}
