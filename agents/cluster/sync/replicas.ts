import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { isAtLeast } from "../../../clients/kubernetes/resources.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { ReplicaProgress } from "../../../schemas/cluster-state.ts";
import type { AgentContext } from "../context.ts";
import { leasesIn, readLease, replicaLabel } from "../state/replica-lease.ts";

interface Replica {
  replica: string;
  progress: ReplicaProgress;
  leaseMs: number;
  /** When we saw its Lease change. Our own clock is used, because the replica's may differ. */
  seenAt: number;
}

/** Follows how far each admission replica has got. */
export class Replicas {
  readonly leases: Reflector<Replica>;
  readonly #ownLeaseMs: number;

  constructor({ api, config, log }: AgentContext, onChange: () => void) {
    this.#ownLeaseMs = config.intervals.lease;
    this.leases = new Reflector({
      api,
      log,
      resource: leasesIn(config.namespace),
      labelSelector: replicaLabel,
      read: (lease) => ({ ...readLease(lease), seenAt: performance.now() }),
      onChange,
    });
  }

  /** Each replica states its own. */
  get longestLeaseMs(): number {
    return Math.max(this.#ownLeaseMs, ...[...this.leases.items.values()].map(({ value }) => value.leaseMs));
  }

  /** What keeps some replica from obeying a Secret, as written at `version`. */
  obstacle(secret: string, version: string): string | undefined {
    const live = [...this.leases.items.values()].map(({ value }) => value).filter((replica) => !hasLapsed(replica, 1));
    if (live.length === 0) return "no admission replica is running. Check the cluster agent's pods.";
    for (const { replica, progress } of live) {
      const name = `the admission replica ${printable(replica)}`;
      if (!isAtLeast(progress.loaded, version)) return `${name} has not loaded it yet. Check its log.`;
      if (progress.rejected === "all" || progress.rejected.includes(secret)) {
        return `${name} could not verify it. Check its log, its root key and its version.`;
      }
    }
    return undefined;
  }

  /** A replica that was killed leaves its Lease behind. */
  async clearAbandoned(): Promise<void> {
    for (const [name, { value }] of this.leases.items) if (hasLapsed(value, 30)) await this.leases.delete(name);
  }
}

function hasLapsed({ seenAt, leaseMs }: Replica, terms: number): boolean {
  return performance.now() - seenAt > terms * leaseMs;
}
