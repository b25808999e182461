import fc from "fast-check";
import { ErrorCode, NatsError } from "nats";
import { expect, test, vi } from "vitest";
import { Headroom } from "../../clients/nats/headroom.ts";
import { freeBytesToReplan, planLimits } from "../../clients/nats/stream-limits.ts";
import { messageOf } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { streams } from "../../schemas/nats/subjects.ts";
import { FakeClock } from "../support/fake-clock.ts";

const GiB = 1024 * MiB;
const missing = Object.values(streams).map((name) => ({ name, exists: false, usedBytes: 0 }));
const sum = (plan) => [...plan.values()].reduce((total, bytes) => total + bytes, 0);
const after = (plan, all = missing) =>
  all.map((it) =>
    plan.has(it.name) ? { ...it, exists: true, limit: { bytes: plan.get(it.name), isOurs: true } } : it,
  );

test("new streams take half of the room, and the runtime's no more than they have a use for", () => {
  expect(sum(planLimits(missing, GiB))).toBe(GiB / 2);
  expect(Object.fromEntries(planLimits(missing, 160 * GiB))).toMatchObject({
    [streams.events]: 20 * GiB,
    [streams.state]: 20 * GiB,
    [streams.runtimeReports]: 256 * MiB,
    [streams.runtimeEvents]: 512 * MiB,
  });
});

test("limits come to rest although the room is measured too low, and rise when it doubles", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 64, max: 2_000_000 }),
      fc.double({ min: 0.84, max: 1, noNaN: true }),
      (size, seen) => {
        const plan = planLimits(missing, size * MiB * seen);
        const free = size * MiB - sum(plan);
        expect(freeBytesToReplan(after(plan))).toBeGreaterThan(free);
        expect(freeBytesToReplan(after(plan))).toBeLessThan(free + size * MiB);
        expect(sum(planLimits(after(plan), free + size * MiB))).toBeLessThanOrEqual(size * MiB);
      },
    ),
    { seed: 1 },
  );
});

test("a first limit is on top of what is stored, and the others do not then grow into the rest of the room", () => {
  const all = missing.map((it) => ({ ...it, exists: true, usedBytes: it.name === streams.events ? 3 * GiB : 0 }));
  const plan = planLimits(all, GiB);
  expect(plan.get(streams.events)).toBe(3 * GiB + 128 * MiB);
  expect(planLimits(after(plan, all), GiB / 2).size).toBe(0);
});

test("a catalog that is large already has its whole share below the reserved eighth", () => {
  const all = missing.map((it) => ({ ...it, exists: true, usedBytes: it.name === streams.catalog ? 700 * MiB : 0 }));
  expect((planLimits(all, GiB).get(streams.catalog) * 7) / 8).toBe((700 + 56) * MiB);
});

test("streams that have all but filled NATS are not frozen at their size", () => {
  const all = missing.map((it) => ({ ...it, exists: it.name !== streams.work }));
  expect([...planLimits(all, 10 * MiB)]).toEqual([[streams.work, 2 * MiB]]);
});

test("a stream that was deleted gets its share again, and an operator's limits are never planned", () => {
  const plan = planLimits(missing, GiB);
  const all = after(plan).with(0, missing[0]);
  const bytes = plan.get(missing[0].name);
  expect([...planLimits(all, GiB / 2 + bytes)]).toEqual([[missing[0].name, bytes]]);
  const tuned = missing.map((it) => ({ ...it, exists: true, limit: { bytes: MiB, isOurs: false } }));
  expect([freeBytesToReplan(tuned), planLimits(tuned, GiB).size]).toEqual([undefined, 0]);
});

function bucketOf(usedBytes: number, limitBytes = 8000) {
  const [clock, usage] = [new FakeClock(), { usedBytes, limitBytes }];
  const read = vi.fn(async () => ({ ...usage }));
  const headroom = new Headroom(read, clock);
  const store = (bytes: number) => async () => {
    usage.usedBytes += bytes;
    return true;
  };
  const put = (bytes: number, write = store(bytes)) => headroom.spend(bytes, write, async () => false);
  return { clock, usage, read, put };
}

test("writes stop at seven eighths of a bucket, also when they come at once or are still on their way", async () => {
  const { put, usage } = bucketOf(0);
  await Promise.all(Array.from({ length: 20 }, () => put(1000)));
  expect(usage.usedBytes).toBe(7000);
  const slow = bucketOf(6000);
  void slow.put(1000, () => new Promise(() => undefined));
  await slow.clock.advance(2000);
  expect(await slow.put(1)).toBe(false);
});

test("a bucket is read again after a second, or after a 128th of it was written", async () => {
  const { put, read, usage, clock } = bucketOf(0);
  for (const bytes of [30, 30, 30]) await put(bytes);
  expect(read).toHaveBeenCalledOnce();
  usage.usedBytes = 7000;
  expect(await put(1)).toBe(false);
  usage.usedBytes = 0;
  await clock.advance(1001);
  expect(await put(1)).toBe(true);
});

test("a bucket without a limit, or whose size cannot be read, refuses nothing", async () => {
  expect(await bucketOf(9000, -1).put(1)).toBe(true);
  const { put, read } = bucketOf(9000);
  read.mockRejectedValue(new Error("no leader"));
  expect(await put(1)).toBe(true);
});

const refusal = (description: string) => Object.assign(new NatsError("503", "503"), { api_error: { description } });

test.each([
  [NatsError.errorForCode(ErrorCode.Timeout), /^NATS did not answer in time.* check its disk/],
  [NatsError.errorForCode(ErrorCode.NoResponders), /JetStream is off.* check its disk/],
  [refusal("JetStream not enabled"), /not enabled.* check its disk/],
  [refusal("error creating store for stream"), /creating store.* check its disk/],
  [refusal("insufficient resources"), /disk is full.* larger disk/],
  [refusal("resource limits exceeded for account"), /disk is full.* larger disk/],
  [refusal("write 9.blk: no space left on device"), /disk is full.* larger disk/],
  [refusal("maximum bytes exceeded"), /share of NATS's disk.* larger disk/],
  [refusal("maximum messages per subject exceeded"), /^NATS said: maximum messages per subject exceeded$/],
  [Object.assign(new Error("TIMEOUT"), { code: "TIMEOUT" }), /^TIMEOUT$/],
])("%s is told as %s", (error, words) => {
  expect(messageOf(error)).toMatch(words);
});
