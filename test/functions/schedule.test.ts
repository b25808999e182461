import { describe, expect, test, vi } from "vitest";
import { runSchedule } from "../../functions/hosts/schedule.ts";
import { reconcile } from "../../functions/reconcile/reconcile.ts";
import { functions } from "../../functions/table.ts";
import { workersInMemory } from "./workers-in-memory.ts";

const [periodMs, jitterMs] = [60_000, 1000];

function scheduling() {
  const { clock, queue, worker } = workersInMemory();
  function start(fn = reconcile, ownClock = clock) {
    const { clients, stop } = worker();
    return { clients, stop, running: runSchedule(fn, clients, ownClock, stop.signal) };
  }
  return { clock, queue, start };
}

describe("workers that share a schedule", () => {
  test("offer the queue one tick for each function and period, so that it has none to turn away", async () => {
    const { clock, queue, start } = scheduling();
    const scheduled = functions.filter(({ on }) => on.type === "schedule");
    for (const fn of [...scheduled, ...scheduled, ...scheduled]) start(fn);
    await clock.advance(jitterMs);
    expect(queue).toEqual([]);
    for (const _ of [1, 2]) {
      await clock.advance(periodMs);
      expect(queue.splice(0).sort()).toEqual(scheduled.map(({ on }) => on.subject).sort());
    }
  });

  test("are not silenced by one whose clock was fast", async () => {
    const { clock, queue, start } = scheduling();
    const fast = start(reconcile, { ...clock, now: () => clock.now() + 100 * periodMs });
    await clock.advance(periodMs + jitterMs);
    fast.stop.abort();
    start();
    await clock.advance(periodMs);
    expect(queue).toHaveLength(2);
  });

  test("send the tick if they cannot tell whose it is", async () => {
    const { clock, queue, start } = scheduling();
    start().clients.state.put = () => Promise.reject(new Error("no answer"));
    await clock.advance(periodMs + jitterMs);
    expect(queue).toHaveLength(1);
  });

  test("say that a run was missed, and go on to the next", async () => {
    const { clock, queue, start } = scheduling();
    const { bus, log } = start().clients;
    vi.spyOn(bus, "publish").mockRejectedValueOnce(new Error("down"));
    await clock.advance(2 * periodMs + jitterMs);
    expect(log.warn.mock.calls).toEqual([[{ controller: "reconcile", error: "down" }, "missed a scheduled run"]]);
    expect(queue).toHaveLength(1);
  });

  test("send no tick as they stop", async () => {
    const { clock, queue, start } = scheduling();
    const { stop, running } = start();
    await clock.advance(periodMs / 2);
    stop.abort();
    await running;
    expect(queue).toEqual([]);
  });
});
