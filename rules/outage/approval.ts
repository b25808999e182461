import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import { type Admission, allowlistsUsed, decide, isInvalidated } from "../admission/decide.ts";
import { nextEnd } from "../allowlist/expiry.ts";
import type { AllowlistIndex, Policy } from "../matching/allowlist-index.ts";
import type { Workload } from "../workload/workload.ts";
import type { Fingerprint } from "./fingerprint.ts";

/** A pod that needs an allowlist, which a controller has made or will make. */
export interface Replica {
  owner: Owner;
  workload: Workload;
  profile: ProfileName;
  fingerprint: Fingerprint;
}

export interface Approval extends Replica {
  admission: Admission;
  /** When it will first be refused. */
  until: number;
}

/** Those that no other allowlist could change: they have no end to put off, and no sidecar to split otherwise. */
const settled = new WeakMap<Replica, Approval>();

export function approvalOf(replica: Replica, allowlists: AllowlistIndex, now: number): Approval | undefined {
  const last = settled.get(replica);
  if (last && stands(last, allowlists, now)) return last;
  const policy = { profile: replica.profile, allowlists };
  const admission = decide(replica.workload, policy, now);
  if (!admission.allowed) return undefined;
  const approval = { ...replica, admission, until: endOf(admission, replica.workload, policy, now) };
  if (!admission.sidecars && nextEnd(allowlistsUsed(admission), now) === Number.POSITIVE_INFINITY)
    settled.set(replica, approval);
  return approval;
}

/** Whether all that it rests on is still there. This is far cheaper than to decide again. */
export function stands({ admission, workload }: Approval, allowlists: AllowlistIndex, now: number): boolean {
  return (
    allowlistsUsed(admission).every((it) => allowlists.has(it)) &&
    allowlists.revokedImagesIn(workload, now).length === 0
  );
}

/** An add-on needs no allowlist, but its pods are refused from when the one that it has is revoked or expires. */
export function addonEnd(workload: Workload, policy: Policy, now: number): number {
  const decision = decide(workload, policy, now);
  if (decision.allowed) return endOf(decision, workload, policy, now);
  return isInvalidated(workload, policy, now) ? 0 : Number.POSITIVE_INFINITY;
}

/** Another allowlist may take over from one that ends. */
function endOf(admission: Admission, workload: Workload, policy: Policy, now: number): number {
  const end = nextEnd(allowlistsUsed(admission), now);
  const next = Number.isFinite(end) ? decide(workload, policy, end) : undefined;
  return next?.allowed ? endOf(next, workload, policy, end) : end;
}
