import { EventEmitter } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { defineController, runController } from "../../clients/control/controller.ts";
import { retry } from "../../clients/control/retry.ts";
import { Postponed } from "../../schemas/errors.ts";
import { FakeClock } from "../support/fake-clock.ts";

function start(options) {
  const [clock, cache, stop, runs] = [new FakeClock(), new EventEmitter(), new AbortController(), []];
  const [warn, countRun] = [vi.fn(), vi.fn()];
  const reconcile = () => {
    runs.push(clock.monotonic());
    return options.reconcile?.(clock, runs.length);
  };
  const controller = { name: "it", warning: "it failed", watches: [cache], ...options, reconcile };
  const ended = runController(controller, { clock, log: { warn }, signal: stop.signal, countRun });
  onTestFinished(() => stop.abort());
  return { clock, cache, stop, runs, warn, countRun, ended, change: () => cache.emit("change") };
}

test("a controller runs at the start, and once for a burst of changes", async () => {
  const { clock, runs, change } = start({});
  await clock.advance(1000);
  for (let count = 0; count < 5; count++) change();
  await clock.advance(60_000);
  expect(runs).toEqual([0, 1000]);
});

test("it does not run until every cache that it watches has synced", async () => {
  const { clock, cache, runs, change } = start({ resyncMs: 300 });
  cache.hasSynced = false;
  await clock.advance(500).then(change);
  await clock.advance(500);
  cache.hasSynced = true;
  change();
  await clock.advance(10);
  expect(runs).toEqual([1000]);
});

test("changes during a run make one more run, after it", async () => {
  const { clock, runs, change } = start({ reconcile: (clock) => clock.sleep(100) });
  await clock.advance(10);
  change();
  await clock.advance(10);
  change();
  await clock.advance(1000);
  expect(runs).toEqual([0, 100]);
});

test("steady changes do not put off a debounced run for ever", async () => {
  const { clock, runs, change } = start({ debounceMs: 250 });
  for (let count = 0; count < 7; count++) await clock.advance(100).then(change);
  expect(runs).toEqual([0, 350, 650]);
});

test("it runs again at the sooner of its resync and what it asks for", async () => {
  const asked = [{ requeueAfterMs: 10 }, { requeueAfterMs: 5000 }];
  const { clock, runs } = start({ resyncMs: 1000, reconcile: () => asked.shift() });
  await clock.advance(2500);
  expect(runs).toEqual([0, 10, 1010, 2010]);
});

test("it sets no timer that is too long for Node, which would fire it at once", async () => {
  const { clock, runs } = start({ resyncMs: 2 ** 32 });
  await clock.advance(2 ** 31);
  expect(runs).toEqual([0, 2 ** 31 - 1]);
});

test("a failure is retried ever more slowly, is counted, and is logged once for each reason", async () => {
  const { clock, runs, warn, countRun } = start({
    reconcile(_, count) {
      if (count <= 9) throw new Error(count < 9 ? "down" : "refused");
    },
  });
  await clock.advance(60_000);
  const delays = runs.slice(1).map((at, position) => at - runs[position]);
  const max = [100, 200, 400, 800, 1600, 3200, 5000, 5000, 5000];
  expect(delays.map((ms, position) => ms <= max[position] && ms >= 0.74 * max[position])).toEqual(max.map(() => true));
  expect(warn.mock.calls.map(([{ error }]) => error)).toEqual(["down", "refused"]);
  expect(countRun.mock.calls.map(([, result]) => result)).toEqual([...max.map(() => "error"), "success"]);
});

test("a change cuts short the delay after a failure", async () => {
  const { clock, runs, change } = start({ minDelayMs: 4000, reconcile: () => Promise.reject(new Error("down")) });
  await clock.advance(10).then(change);
  await clock.advance(10);
  expect(runs).toEqual([0, 10]);
});

test("stopping waits for the run that is under way, starts no other, and leaves no listener", async () => {
  const { clock, cache, runs, stop, ended, change } = start({ reconcile: (clock) => clock.sleep(100) });
  const endedAt = ended.then(clock.monotonic);
  await clock.advance(10).then(change);
  stop.abort();
  await clock.advance(1000);
  expect([runs, await endedAt, cache.listenerCount("change")]).toEqual([[0], 100, 0]);
});

test("nothing is written while what should be is not known", async () => {
  const apply = vi.fn();
  const controller = defineController({ desired: (now) => (now > 5 ? { now } : undefined), apply });
  for (const now of [5, 6]) await controller.reconcile(now);
  expect(apply.mock.calls).toEqual([[{ now: 6 }]]);
});

test("retry stays away for as long as a service asks, and gives up when told to", async () => {
  const [clock, calls] = [new FakeClock(), []];
  const task = () => {
    calls.push(clock.monotonic());
    throw new Postponed("busy", 30_000);
  };
  const outcome = retry(task, { clock, shouldRetry: (_, failures) => failures < 3 }).catch(({ message }) => message);
  await clock.advance(600_000);
  expect([calls, await outcome]).toEqual([[0, 30_000, 60_000], "busy"]);
});
