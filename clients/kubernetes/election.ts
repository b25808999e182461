import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { messageOf } from "../../schemas/errors.ts";
import type { Log } from "../logs/log.ts";
import { pause, within } from "../pause.ts";
import { hasStatus, type KubeApi } from "./api.ts";
import { leaseSpec, microTime, type Resource, resources } from "./resources.ts";

export interface Election {
  api: Pick<KubeApi, "get" | "put">;
  namespace: string;
  /** The Lease. */
  name: string;
  /** How long the others wait for a leader that has fallen silent, in whole seconds. */
  leaseMs: number;
  log: Log;
  signal: AbortSignal;
}

/**
 * With a Lease of 10 s, a leader renews every 1.5 s, gives a request 2 s, and stops 8 s after its last renewal, which is
 * before anyone else may start. So two requests in a row can hang, and a third still has time.
 */
function timingOf(leaseMs: number) {
  return { retryMs: 0.05 * leaseMs, renewMs: 0.15 * leaseMs, timeoutMs: leaseMs / 5, deadlineMs: 0.8 * leaseMs };
}

/** Runs `lead` whenever this process holds the Lease, with a signal that aborts before another can. */
export async function whileLeading(election: Election, lead: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const { name, log, signal } = election;
  const lease = new LeaderLease(election);
  for (; !signal.aborted; await pause(lease.timing.retryMs, signal)) {
    const askedAt = performance.now();
    if ((await lease.tryToHold()) !== "held") continue;

    log.info({ lease: name }, "this replica leads");
    const term = within(signal);
    const renewing = keepHolding(lease, askedAt, term);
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

async function keepHolding(lease: LeaderLease, heldAt: number, term: AbortController): Promise<void> {
  const { signal } = term;
  const { retryMs, renewMs, deadlineMs } = lease.timing;
  const endAfter = (from: number) => setTimeout(() => term.abort(), from + deadlineMs - performance.now());
  let ending = endAfter(heldAt);
  for (;;) {
    // A renewal that failed is overdue, and so is tried again almost at once.
    await pause(Math.max(retryMs, heldAt + renewMs - performance.now()), signal);
    if (signal.aborted) break;
    const askedAt = performance.now();
    const outcome = await lease.tryToHold();
    if (outcome === "taken") term.abort();
    if (outcome !== "held") continue;
    clearTimeout(ending);
    [heldAt, ending] = [askedAt, endAfter(askedAt)];
  }
  clearTimeout(ending);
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
  #lastError = "";

  constructor(election: Election) {
    this.timing = timingOf(election.leaseMs);
    this.#election = election;
    this.#resource = { ...resources.leases, namespace: election.namespace };
  }

  async tryToHold(): Promise<"held" | "taken" | "unknown"> {
    const { api, name, log, signal } = this.#election;
    try {
      const lease = await api.get(this.#resource, name, AbortSignal.timeout(this.timing.timeoutMs));
      const version = lease?.metadata.resourceVersion;
      // A Lease that someone has deleted still binds, since its holder does not know.
      if (version && version !== this.#seen.version) {
        // Its holder may have another setting than ours.
        const { holderIdentity: holder, leaseDurationSeconds } = leaseSpec.parse(lease?.spec);
        this.#seen = { version, holder, until: performance.now() + leaseDurationSeconds * 1000 };
      }
      const { holder, until } = this.#seen;
      if (holder && holder !== this.#identity && performance.now() < until) return "taken";
      await this.#write(this.#identity, version);
      [this.#seen, this.#lastError] = [{ until: 0 }, ""];
      return "held";
    } catch (error) {
      const isNews = !hasStatus(error, 409) && !signal.aborted && messageOf(error) !== this.#lastError;
      this.#lastError = messageOf(error);
      if (isNews)
        log.warn({ lease: name, error: this.#lastError }, "cannot take part in the election, and will try again");
      return "unknown";
    }
  }

  /** Lets the next leader start at once. If that fails, the Lease runs out by itself. */
  async release(): Promise<void> {
    await this.#write(undefined, this.#written).catch(() => undefined);
  }

  async #write(holderIdentity: string | undefined, over: string | undefined): Promise<void> {
    const { api, name, leaseMs } = this.#election;
    const spec = { holderIdentity, leaseDurationSeconds: leaseMs / 1000, renewTime: microTime(Date.now()) };
    const written = await api.put(this.#resource, { metadata: { name }, spec }, over, undefined, this.timing.timeoutMs);
    this.#written = written.metadata.resourceVersion;
  }
}
