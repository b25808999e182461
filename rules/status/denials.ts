import { LRUCache } from "lru-cache";
import type { HallpassEvent } from "../../schemas/messages/events.ts";
import type { DenialGroup, DenialHistory } from "../../schemas/output/page.ts";
import { unitMs } from "../../schemas/time.ts";
import { compareText } from "../text/order.ts";

const keptHours = 7 * 24;

/** The last week's denials, by the hour, and the latest distinct ones. */
export class DenialCounter {
  readonly #hours = new Map<number, DenialHistory["hours"][number]>();
  readonly #groups = new LRUCache<string, DenialGroup>({ max: 200 });

  add({ time, data }: HallpassEvent<"denied">): void {
    const hour = Math.floor(Date.parse(time) / unitMs.h);
    const counts = this.#hours.get(hour) ?? { hour, blocked: 0, passed: 0 };
    counts[data.mode === "enforce" ? "blocked" : "passed"]++;
    this.#hours.set(hour, counts);

    const { cluster, workload, mode, needs, closest, differences } = data;
    const key = JSON.stringify([cluster, workload, mode, needs, differences]);
    const count = (this.#groups.get(key)?.count ?? 0) + 1;
    this.#groups.set(key, { cluster, workload, mode, needs, closest, differences, count, lastAt: time });
  }

  historyAt(now: number): DenialHistory {
    for (const hour of this.#hours.keys()) if (hour < now / unitMs.h - keptHours) this.#hours.delete(hour);
    for (const [key, { lastAt }] of [...this.#groups])
      if (now - Date.parse(lastAt) > keptHours * unitMs.h) this.#groups.delete(key);
    return {
      hours: [...this.#hours.values()].map((it) => ({ ...it })),
      latest: [...this.#groups.values()].reverse().sort((a, b) => compareText(b.lastAt, a.lastAt)),
    };
  }
}
