import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Clock } from "../control/clock.ts";
import { warnOnce } from "../control/retry.ts";
import { within } from "../control/signals.ts";
import type { Log } from "../logs/log.ts";
import { hasStatus, type KubeApi } from "./api.ts";
import { leaseSpec, microTime, type Resource, resources } from "./resources.ts";

interface Election {
  api: Pick<KubeApi, "get" | "put">;
  namespace: string;
  /** The Lease. */
  name: string;
  /** How long the others wait for a leader that has fallen silent, in whole seconds. */
  leaseMs: number;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/**
 * With a Lease of 10 s, a leader renews every 1.5 s, gives a request 2 s, and stops 8 s after its last renewal, which is
 * before anyone else may start. So two requests in a row can hang, and a third still has time.
 */
export function timingOf(leaseMs: number) {
  return { retryMs: 0.05 * leaseMs, renewMs: 0.15 * leaseMs, timeoutMs: leaseMs / 5, deadlineMs: 0.8 * leaseMs };
}

/** Runs `lead` whenever this process holds the Lease, with a signal that aborts before another can. */
export async function whileLeading(election: Election, lead: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const { name, clock, log, signal } = election;
  const lease = new LeaderLease(election);
  for (; !signal.aborted; await clock.sleep(lease.timing.retryMs, signal)) {
    const askedAt = clock.monotonic();
    if ((await lease.tryToHold()) !== "held") continue;

    log.info({ lease: name }, "this replica leads");
    const term = within(signal);
    const renewing = keepRenewing(lease, askedAt, term, clock);
    try {
      await lead(term.signal);
    } finally {
      term.abort();
      await renewing;
      await lease.release();
    }
    if (!signal.aborted) log.warn({ lease: name }, "this replica has lost its Lease, and no longer leads");
  }
}

async function keepRenewing(lease: LeaderLease, heldAt: number, term: AbortController, clock: Clock): Promise<void> {
  const { signal } = term;
  const { retryMs, renewMs, deadlineMs } = lease.timing;
  const endAfter = (from: number) => clock.after(from + deadlineMs - clock.monotonic(), () => term.abort());
  let cancelEnd = endAfter(heldAt);
  for (;;) {
    // A renewal that failed is overdue, and so is tried again almost at once.
    await clock.sleep(Math.max(retryMs, heldAt + renewMs - clock.monotonic()), signal);
    if (signal.aborted) break;
    const askedAt = clock.monotonic();
    const outcome = await lease.tryToHold();
    if (outcome === "taken") term.abort();
    if (outcome !== "held") continue;
    cancelEnd();
    [heldAt, cancelEnd] = [askedAt, endAfter(askedAt)];
  }
  cancelEnd();
}

class LeaderLease {
  readonly timing: ReturnType<typeof timingOf>;
  readonly #election: Election;
  readonly #resource: Resource;
  /** Two processes on one host must differ. */
  readonly #identity = `${hostname()}_${randomUUID()}`;
  /** Another's Lease runs out by our own clock, from when we saw it change, since theirs may be wrong. */
  #seen: { version?: string; holder?: string; until: number } = { until: 0 };
  #written: string | undefined;
  #warn: ((error: unknown) => void) | undefined;

  constructor(election: Election) {
    this.timing = timingOf(election.leaseMs);
    this.#election = election;
    this.#resource = { ...resources.leases, namespace: election.namespace };
  }

  async tryToHold(): Promise<"held" | "taken" | "unknown"> {
    const { api, name, clock, log, signal } = this.#election;
    try {
      const lease = await api.get(this.#resource, name, AbortSignal.timeout(this.timing.timeoutMs));
      const version = lease?.metadata.resourceVersion;
      // A Lease that someone has deleted still binds, since its holder does not know.
      if (version && version !== this.#seen.version) {
        // Its holder may have another setting than ours.
        const { holderIdentity: holder, leaseDurationSeconds } = leaseSpec.parse(lease?.spec);
        this.#seen = { version, holder, until: clock.monotonic() + leaseDurationSeconds * 1000 };
      }
      const { holder, until } = this.#seen;
      if (holder && holder !== this.#identity && clock.monotonic() < until) return "taken";
      await this.#write(this.#identity, version);
      [this.#seen, this.#warn] = [{ until: 0 }, undefined];
      return "held";
    } catch (error) {
      this.#warn ??= warnOnce(log, "cannot take part in the election, and will try again", { lease: name });
      if (!hasStatus(error, 409) && !signal.aborted) this.#warn(error);
      return "unknown";
    }
  }

  /** Lets the next leader start at once. If that fails, the Lease runs out by itself. */
  async release(): Promise<void> {
    await this.#write(undefined, this.#written).catch(() => undefined);
  }

  async #write(holderIdentity: string | undefined, over: string | undefined): Promise<void> {
    const { api, name, leaseMs, clock } = this.#election;
    const spec = { holderIdentity, leaseDurationSeconds: leaseMs / 1000, renewTime: microTime(clock.now()) };
    const written = await api.put(this.#resource, { metadata: { name }, spec }, over, undefined, this.timing.timeoutMs);
    this.#written = written.metadata.resourceVersion;
  }
}
