import { expect, test, vi } from "vitest";
import { aborted } from "../../clients/control/signals.ts";
import { runElection } from "../../functions/hosts/settings-election.ts";
import { workerSettingsMs } from "../../schemas/records/state.ts";
import { workersInMemory } from "./workers-in-memory.ts";

const otherSettings = { approvedPaths: [] };

function electing() {
  const { clock, worker } = workersInMemory();
  function start(settings = {}, prepare = vi.fn(async () => undefined)) {
    const { clients, stop } = worker(settings);
    const it = { clients, stop, prepare, isWorking: false, running: undefined };
    async function work(signal) {
      it.isWorking = true;
      await aborted(signal);
      it.isWorking = false;
    }
    it.running = runElection({ work, prepare, fault: () => undefined }, clients, clock, stop.signal);
    return it;
  }
  return { clock, start };
}

test("workers with the same settings all work", async () => {
  const { clock, start } = electing();
  const workers = [start(), start()];
  await clock.advance(2 * workerSettingsMs);
  expect(workers.map(({ isWorking }) => isWorking)).toEqual([true, true]);
});

test("a worker stands by for as long as newer settings are in use, and no longer", async () => {
  const { clock, start } = electing();
  const older = start();
  await clock.advance(1000);
  const newer = start(otherSettings);
  await clock.advance(3 * workerSettingsMs);
  expect([older.isWorking, newer.isWorking]).toEqual([false, true]);
  expect(older.clients.log.error.mock.calls).toEqual([[expect.stringContaining("stands by")]]);

  newer.stop.abort();
  await newer.running;
  await clock.advance(workerSettingsMs / 2);
  expect(older.isWorking).toBe(false);
  await clock.advance(workerSettingsMs / 2 + 1000);
  expect(older.isWorking).toBe(true);
});

test("no work starts before the streams are there", async () => {
  const { clock, start } = electing();
  const it = start({}, vi.fn().mockRejectedValue(new Error("no JetStream")));
  await clock.advance(10_000);
  expect([it.isWorking, it.clients.log.warn.mock.calls.length]).toEqual([false, 1]);
  it.prepare.mockResolvedValue(undefined);
  await clock.advance(1000);
  expect(it.isWorking).toBe(true);
});

test("after a failure the streams are made again, and the work goes on meanwhile", async () => {
  const { clock, start } = electing();
  const it = start();
  await clock.advance(5000);
  expect(it.prepare).toHaveBeenCalledOnce();
  vi.spyOn(it.clients.state, "get").mockRejectedValueOnce(new Error("stream not found"));
  await clock.advance(5000);
  expect([it.isWorking, it.prepare.mock.calls.length]).toEqual([true, 2]);
});
