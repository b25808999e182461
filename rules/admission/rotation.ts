import type { ServingCertificate } from "../../schemas/cluster-state.ts";

// A certificate is made, then trusted, and only later served. The one before it stays trusted until it expires. So at no
// moment does a replica serve what some API server does not trust.

/** Far longer than an API server takes to see a change, or than replicas' clocks differ. */
const longestSettleMs = 10 * 60_000;

export function certificateToServe(
  all: readonly ServingCertificate[],
  host: string,
  now: number,
): ServingCertificate | undefined {
  const usable = all.filter((it) => it.host === host && now < it.expiresAt);
  const hasSettled = ({ trustedAt, madeAt, expiresAt }: ServingCertificate) =>
    trustedAt !== undefined && now >= trustedAt + Math.min(longestSettleMs, (expiresAt - madeAt) / 8);
  return usable.findLast(hasSettled) ?? usable[0];
}

/** Half of a certificate's life is left for the change, and for any outage that delays it. */
export function isRenewalDue(all: readonly ServingCertificate[], host: string, now: number): boolean {
  return !all.some((it) => it.host === host && now < (it.madeAt + it.expiresAt) / 2);
}
