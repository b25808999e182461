import { expect, test, vi } from "vitest";
import { aborted } from "../../clients/control/signals.ts";
import { settingsOf } from "../../functions/hosts/settings.ts";
import { runElection } from "../../functions/hosts/settings-election.ts";
import { records } from "../../schemas/nats/records.ts";
import { workerSettingsMs } from "../../schemas/records/state.ts";
import { unitMs } from "../../schemas/time.ts";
import { makeKeys } from "../support/signing.ts";
import { workersInMemory } from "./workers-in-memory.ts";

const otherSettings = { approvedPaths: [] };

function electing() {
  const { clock, worker } = workersInMemory();
  /** `aheadMs` is for a worker that cannot read NATS's clock either. */
  function start(config = {}, { prepare = vi.fn(async () => undefined), aheadMs = 0, isChange = false } = {}) {
    const { clients, stop } = worker(config);
    const [settings, now] = [settingsOf({ ...clients, sources: [] }), () => clock.now() + aheadMs];
    clients.now = now;
    const it = { clients, stop, prepare, isWorking: false, running: undefined };
    async function work(signal) {
      it.isWorking = true;
      await aborted(signal);
      it.isWorking = false;
    }
    it.running = runElection(
      { settings, isChange, work, prepare, fault: () => undefined },
      clients,
      { ...clock, now },
      stop.signal,
    );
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

test.each([
  [unitMs.d, 0],
  [-unitMs.d, 0],
  [0, unitMs.d],
  [0, -unitMs.d],
])("clocks that are %i and %i ms ahead change neither who prevails, nor for how long", async (first, second) => {
  const { clock, start } = electing();
  const older = start({}, { aheadMs: first });
  await clock.advance(1000);
  const newer = start(otherSettings, { aheadMs: second });
  await clock.advance(3 * workerSettingsMs);
  expect([older.isWorking, newer.isWorking]).toEqual([false, true]);
  expect(older.clients.log.error).toHaveBeenCalledOnce();
  newer.stop.abort();
  await clock.advance(workerSettingsMs + 2000);
  expect(older.isWorking).toBe(true);
});

test.each([1, 500, 999])(
  "settings that come %i ms after the older worker last looked never work beside it",
  async (ms) => {
    const { clock, start } = electing();
    const older = start();
    await clock.advance(1000 + ms);
    const [newer, states] = [start(otherSettings), new Set()];
    for (let step = 0; step < 30; step++, await clock.advance(100)) states.add(`${older.isWorking} ${newer.isWorking}`);
    expect([...states]).toEqual(["true false", "false false", "false true"]);
  },
);

async function afterAChange() {
  const { clock, start } = electing();
  const older = start();
  await clock.advance(1000);
  const newer = start(otherSettings);
  await clock.advance(2000);
  older.stop.abort();
  return { clock, start, newer };
}

test("a worker that restarts with the settings that were replaced stands by", async () => {
  const { clock, start, newer } = await afterAChange();
  const restarted = start();
  await clock.advance(3 * workerSettingsMs);
  expect([restarted.isWorking, newer.isWorking]).toEqual([false, true]);
  expect([restarted, newer].map(({ clients }) => clients.log.error.mock.calls.length)).toEqual([1, 0]);
});

test("but soon takes over if the newer worker has gone, as when a change is undone", async () => {
  const { clock, start, newer } = await afterAChange();
  newer.stop.abort();
  const restarted = start();
  await clock.advance(9000);
  expect(restarted.isWorking).toBe(true);
});

test("and without waiting for that if it has seen its own files change back", async () => {
  const { clock, start, newer } = await afterAChange();
  const reloaded = start({}, { isChange: true });
  await clock.advance(2000);
  expect([reloaded.isWorking, newer.isWorking]).toEqual([true, false]);
});

test("a worker that a rotation has not reached stands by, though it cannot verify the others' record", async () => {
  const { clock, start } = electing();
  const old = start();
  await clock.advance(1000);
  const { keys, state } = old.clients;
  const rotated = makeKeys({ root: keys.pems.root, generation: 2 });
  old.clients.catalog = { get: async () => ({ bytes: rotated.list.bytes }) };
  const record = rotated.sign(records.workerSettings, { hash: "new", loadedAt: 1, seenAt: clock.now(), trust: {} });
  await state.put("workers", record.bytes, (await state.get("workers")).revision);
  await clock.advance(2000);
  expect([old.isWorking, (await state.get("workers")).bytes]).toEqual([false, record.bytes]);
});

test("no work starts before the streams are there", async () => {
  const { clock, start } = electing();
  const it = start({}, { prepare: vi.fn().mockRejectedValue(new Error("no JetStream")) });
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
