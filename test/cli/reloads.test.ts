import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { withReloads } from "../../cli/process/reloads.ts";
import { aborted } from "../../clients/control/signals.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { FakeClock } from "../support/fake-clock.ts";
import { Scratch } from "../support/scratch.ts";

async function reloading() {
  const [scratch, clock, stop, error, runs] = [new Scratch(), new FakeClock(), new AbortController(), vi.fn(), []];
  const file = scratch.write("settings.json", "1");
  // Files are read in real time, so a look has ended only when the next has been planned.
  const after = vi.spyOn(clock, "after");
  async function look() {
    after.mockClear();
    await clock.advance(1000);
    while (!after.mock.calls.some(([ms]) => ms === 1000)) await clock.advance();
  }
  const running = withReloads({
    load: async () => JSON.parse(readFileSync(file, "utf8")),
    filesOf: () => [file],
    run: (settings, signal, fault) => runs.push({ settings, fault }) && aborted(signal),
    clock,
    log: { ...silentLog, error },
    signal: stop.signal,
  });
  onTestFinished(async () => {
    stop.abort();
    await running;
    scratch.remove();
  });
  await look();
  async function write(text, looks) {
    scratch.write("settings.json", text);
    for (let done = 0; done < looks; done++) await look();
  }
  return { write, runs, error };
}

test("a change is taken up only once it has come to rest", async () => {
  const { write, runs } = await reloading();
  await write("2", 1);
  await write("3", 2);
  expect(runs.map(({ settings }) => settings)).toEqual([1, 3]);
});

test("a faulty change is logged once, and is a fault until it is undone", async () => {
  const { write, runs, error } = await reloading();
  await write("{", 4);
  expect([runs.length, error.mock.calls.length, runs[0].fault()]).toEqual([1, 1, expect.stringContaining("JSON")]);
  await write("1", 1);
  expect([runs.length, runs[0].fault()]).toEqual([1, undefined]);
});
