import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { FileReport } from "../../../rules/sync/file-reports.ts";
import { nextStatus } from "../../../rules/sync/status.ts";
import type { LiveSynchronizer } from "../../../schemas/synchronizer.ts";
import type { Write } from "./writes.ts";

/** Writes synchronizers' statuses. A status that waits on something passing is held back, so that Ready does not flap. */
export class Statuses {
  readonly #synchronizers: Reflector<LiveSynchronizer | undefined>;
  #waitingSince = new Map<string, number>();

  constructor(synchronizers: Reflector<LiveSynchronizer | undefined>) {
    this.#synchronizers = synchronizers;
  }

  get isWaiting(): boolean {
    return this.#waitingSince.size > 0;
  }

  /** It holds back for long enough that a killed replica's Lease, of `leaseMs`, runs out. */
  writes(reports: Map<LiveSynchronizer, FileReport[]>, leaseMs: number, now: number): Write[] {
    const before = this.#waitingSince;
    this.#waitingSince = new Map();
    return [...reports].flatMap(([synchronizer, files]) => {
      const { name, uid } = synchronizer.metadata;
      if (files.some(({ waiting }) => waiting)) {
        const since = before.get(uid) ?? now;
        this.#waitingSince.set(uid, since);
        if (now - since < leaseMs + 2000) return [];
      }
      const status = nextStatus(synchronizer, files, now);
      // With the uid, a namesake made since the plan cannot be given this status.
      const draft = { metadata: { name, uid }, status };
      return status ? { subject: `synchronizer ${name}`, run: () => this.#synchronizers.put(draft, "status") } : [];
    });
  }
}
