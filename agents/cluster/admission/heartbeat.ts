import { Rerunner } from "../../../clients/rerunner.ts";
import type { ReplicaProgress } from "../../../schemas/cluster-state.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { draftLease, leaseName, leasesIn } from "../state/replica-lease.ts";

const mostRejected = 1000;

/** Keeps a replica's Lease, so that no synchronizer is Ready before this replica obeys it. */
export class Heartbeat {
  readonly #replica: string;
  readonly #context: AgentContext;
  readonly #writer: Rerunner;
  #progress: ReplicaProgress = { version: 1, loaded: "0", rejected: [] };
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(replica: string, context: AgentContext) {
    this.#replica = replica;
    this.#context = context;
    const onError = (error: unknown) =>
      context.log.warn({ error: messageOf(error) }, "cannot renew this replica's Lease");
    this.#writer = new Rerunner(() => this.#renew(), onError, context.signal);
  }

  get wasEverHeld(): boolean {
    return Number.isFinite(this.#renewedAt);
  }

  get isHeld(): boolean {
    return performance.now() - this.#renewedAt < this.#context.config.intervals.lease;
  }

  report(loaded: string, rejected: string[]): void {
    this.#progress = { version: 1, loaded, rejected: rejected.length > mostRejected ? "all" : rejected };
    this.#writer.request();
  }

  /** A Lease that cannot be deleted runs out by itself. */
  async release(): Promise<void> {
    const { api, config } = this.#context;
    await this.#writer.idle();
    await api.delete(leasesIn(config.namespace), leaseName(this.#replica)).catch(() => undefined);
  }

  async #renew(): Promise<void> {
    const { api, config } = this.#context;
    const [startedAt, leaseMs] = [performance.now(), config.intervals.lease];
    await api.apply(
      leasesIn(config.namespace),
      draftLease(this.#replica, this.#progress, leaseMs, Date.now()),
      leaseMs / 3,
    );
    this.#renewedAt = startedAt;
    this.#writer.requestIn(leaseMs / 4);
  }
}
