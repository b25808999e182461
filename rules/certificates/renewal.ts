import { unitMs } from "../../schemas/time.ts";

export interface Validity {
  notBefore: number;
  notAfter: number;
}

/** Kubernetes' signer dates a certificate this far back. */
const backdateMs = 5 * unitMs.m;

/** At 75 to 85% of its life, as `chance` goes from 0 to 1, so that machines that were made together drift apart. */
export function renewalTime({ notBefore, notAfter }: Validity, chance: number): number {
  const issuedAt = notBefore + backdateMs < notAfter ? notBefore + backdateMs : notBefore;
  return issuedAt + (notAfter - issuedAt) * (0.75 + chance / 10);
}
