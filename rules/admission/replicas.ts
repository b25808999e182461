import { LRUCache } from "lru-cache";
import { MiB } from "../../schemas/limits.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { requestedAllowlist } from "../matching/containers.ts";
import type { Workload } from "../workload/workload.ts";
import { allowlistsUsed, type Decision, decide, type Policy } from "./decide.ts";

interface Remembered {
  decision: Decision;
  from: number;
  until: number;
}

/** An index never changes, so its decisions go when it does. */
const byIndex = new WeakMap<AllowlistIndex, LRUCache<string, Remembered>>();

/** `decide`, for a controller's pod. Its replicas differ only in their names and their nodes, and get one decision. */
export function decideForReplicas(pod: Workload, policy: Policy, now: number): Decision {
  const recent =
    byIndex.get(policy.allowlists) ?? new LRUCache({ maxSize: 2 * MiB, sizeCalculation: (_, key) => key.length });
  byIndex.set(policy.allowlists, recent);
  const spec = { ...pod.spec, nodeName: undefined, affinity: undefined };
  const key = JSON.stringify([policy.profile, pod.namespace, requestedAllowlist(pod), pod.annotations, spec]);
  const known = recent.get(key);
  if (known && now >= known.from && now < known.until) return known.decision;

  const decision = decide(pod, policy, now);
  const used = decision.allowed ? allowlistsUsed(decision) : [];
  const ends = used.flatMap(({ terms }) => [terms.expiresAt ?? 0, terms.withdrawal?.from ?? 0]);
  recent.set(key, { decision, from: now, until: Math.min(...ends.filter((time) => time > now)) });
  return decision;
}
