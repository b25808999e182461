import type { ServingCertificate } from "../../schemas/records/cluster-state.ts";

// A certificate is made, then trusted, and only later served. The one before it stays trusted until it expires. So at no
// moment does a replica serve what some API server does not trust.

/** Far longer than an API server takes to see a change, or than replicas' clocks differ. */
const maxSettleMs = 10 * 60_000;

export function certificateToServe(
  all: readonly ServingCertificate[],
  host: string,
  now: number,
): ServingCertificate | undefined {
  const usable = all.filter((it) => it.host === host && now < it.expiresAt);
  const hasSettled = ({ trustedAt, madeAt, expiresAt }: ServingCertificate) =>
    trustedAt !== undefined && now >= trustedAt + Math.min(maxSettleMs, (expiresAt - madeAt) / 8);
  return usable.findLast(hasSettled) ?? usable[0];
}

/** Half of a certificate's life is left for the change, and for any outage that delays it. */
export function isRenewalDue(all: readonly ServingCertificate[], host: string, now: number): boolean {
  return !all.some((it) => it.host === host && now < (it.madeAt + it.expiresAt) / 2);
}

/** What one replica has found in its mounted files. */
export interface ObservedCertificate {
  ca?: string;
  seenAt: number;
}

/** Kubelets refresh a mounted Secret a minute or two apart, and the elected replica's may be the last. */
const mountsAgreeMs = 3 * 60_000;

/** Oldest first. A certificate from a new authority waits until that authority has surely been published. */
export function mountedToServe<T extends ObservedCertificate>(all: readonly T[], now: number): T | undefined {
  const settled = all.findLast(({ seenAt }) => now >= seenAt + mountsAgreeMs) ?? all[0];
  return all.findLast(({ ca }) => ca === settled?.ca);
}

/** Those that some replica may still serve. */
export function mountedInUse<T extends ObservedCertificate>(all: readonly T[], now: number): T[] {
  return all.filter((_, at) => now < (all[at + 1]?.seenAt ?? now) + 3 * mountsAgreeMs);
}
