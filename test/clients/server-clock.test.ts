import { expect, test, vi } from "vitest";
import { ServerClock } from "../../clients/nats/server-clock.ts";
import { unitMs } from "../../schemas/time.ts";
import { FakeClock } from "../support/fake-clock.ts";

function skewed(aheadMs: number) {
  const [nats, own] = [new FakeClock(), { aheadMs }];
  const answer = () => {
    const text = JSON.stringify({ server: { time: new Date(nats.now()).toISOString() } });
    return { string: () => text };
  };
  const request = vi.fn(async () => answer());
  const clock = new ServerClock({ isUp: true, nats: { request } }, { ...nats, now: () => nats.now() + own.aheadMs });
  return { nats, own, answer, request, clock };
}

test.each([unitMs.d, -unitMs.d, 0])("it gives NATS's time on a machine that is %i ms ahead", async (aheadMs) => {
  const { nats, clock } = skewed(aheadMs);
  await clock.sync();
  await nats.advance(5000);
  expect(clock.now() - nats.now()).toBeOneOf([0, 1]);
  expect(aheadMs - clock.aheadMs).toBeOneOf([0, 1]);
});

test("a jump of the machine's clock does not move it, nor does a late answer, nor none", async () => {
  const { nats, own, answer, request, clock } = skewed(0);
  await clock.sync();
  own.aheadMs = unitMs.d;
  request.mockImplementationOnce(async () => {
    const early = answer();
    await nats.advance(1500);
    return early;
  });
  await clock.sync();
  request.mockRejectedValueOnce(new Error("TIMEOUT"));
  await clock.sync();
  expect([clock.now(), clock.aheadMs]).toEqual([nats.now(), unitMs.d]);
});

test("an answer with no time in it is not believed, and a credential that may not ask does so once", async () => {
  const { nats, request, clock } = skewed(7);
  request.mockResolvedValueOnce({ string: () => '{"server":{"time":"soon"}}' });
  request.mockRejectedValue(Object.assign(new Error("refused"), { code: "PERMISSIONS_VIOLATION" }));
  for (const _ of [1, 2, 3]) await clock.sync();
  expect([clock.now(), clock.aheadMs, request.mock.calls.length]).toEqual([nats.now() + 7, undefined, 2]);
});
