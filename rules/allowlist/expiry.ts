import { unitMs } from "../../schemas/time.ts";
import type { Allowlist, Terms } from "./compiled.ts";

export const noticeMs = 14 * unitMs.d;

export function hasExpired({ expiresAt }: Terms, now: number): boolean {
  return expiresAt !== undefined && now >= expiresAt;
}

/** Whether it has expired, and so admits nothing. */
export function hasLapsed(terms: Terms, now: number): boolean {
  return hasExpired(terms, now) && !terms.admitsAfterExpiry;
}

/** `expires at TIME` from 14 days before, then `expired at TIME`. */
export function expiryNotice(terms: Terms, now: number): string | undefined {
  if (terms.expiresAt === undefined || now < terms.expiresAt - noticeMs) return undefined;
  return `${hasExpired(terms, now) ? "expired" : "expires"} at ${shortTime(terms.expiresAt)}`;
}

export function shortTime(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}

/** When the next of some allowlists expires or is invalidated. Until then, time alone changes no verdict that rests on them. */
export function nextEnd(allowlists: readonly Allowlist[], now: number): number {
  const ends = allowlists.flatMap(({ terms }) => [terms.expiresAt ?? 0, terms.invalidation?.from ?? 0]);
  return Math.min(...ends.filter((time) => time > now));
}

/** Before any expiry or invalidation. */
export const beforeAnyExpiry = Number.NEGATIVE_INFINITY;
