import type { AdvisoryRefresh } from "../../schemas/records/advisories.ts";
import { toTheSecond, unitMs } from "../../schemas/time.ts";

const retryMs = 15 * unitMs.m;
/** A short period must not make a slow download look like a fault. */
const leastStaleMs = 10 * unitMs.m;

/** `origin` stands for the URL and the release. When either changes, the export is asked for at once. */
export function isRefreshDue(last: AdvisoryRefresh | undefined, origin: string, everyMs: number, now: number): boolean {
  if (last?.origin !== origin) return true;
  const hasFailed = last.triedAt > (last.copy?.confirmedAt ?? 0);
  return now >= last.triedAt + (hasFailed ? Math.min(everyMs, retryMs) : everyMs);
}

/** Why a copy may lack recent advisories, if it may. `periodMs` is the longest that one refresh should follow another by. */
export function stalenessOf(
  { ecosystem, copy, error }: AdvisoryRefresh,
  periodMs: number,
  now: number,
): string | undefined {
  if (!copy || (!error && now < copy.confirmedAt + Math.max(2 * periodMs, leastStaleMs))) return undefined;
  const reason = error ?? "no refresh has finished since. Check the log of refresh-advisories.";
  return `the advisories for ${ecosystem} are as of ${toTheSecond(copy.confirmedAt)}: ${reason}`;
}
