import { LRUCache } from "lru-cache";
import type { Clock } from "../../../clients/control/clock.ts";
import { isAllowed } from "../../../clients/kubernetes/access-review.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { type MayUse, useOf } from "../../../rules/holders/holders.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";

const keepMs = 5000;
const timeoutMs = 2000;

/** Only a yes is kept, so that a new binding works at once. */
export function accessReviewer(api: Pick<KubeApi, "call">, clock: Clock): MayUse {
  const granted = new LRUCache<string, true>({
    max: 1000,
    ttl: keepMs,
    perf: { now: clock.monotonic },
    ttlResolution: 0,
  });
  return async (user, allowlist) => {
    const key = JSON.stringify([user, allowlist]);
    if (granted.has(key)) return true;
    const allowed = await isAllowed(api, user, useOf(allowlist), AbortSignal.timeout(timeoutMs)).catch(
      (cause: unknown) => {
        // Not "unavailable", which admission takes for an outage, and may let a connection pass for.
        throw new HallpassError("invalid", `cannot tell whether the requester is a holder: ${messageOf(cause)}`, {
          cause,
        });
      },
    );
    if (allowed) granted.set(key, true);
    return allowed;
  };
}
