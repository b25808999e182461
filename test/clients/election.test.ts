import { beforeEach, expect, onTestFinished, test } from "vitest";
import { aborted } from "../../clients/control/signals.ts";
import { ApiError } from "../../clients/kubernetes/api.ts";
import { whileLeading } from "../../clients/kubernetes/election.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { FakeClock } from "../support/fake-clock.ts";

// test/e2e/longevity.full.test.ts holds an election on a real API server.
let lease;
let clock;
const after = (ms) => clock.advance(ms);

/** While `hangs` is above 0, each of its writes takes one off and goes unanswered. Each other takes `latencyMs`. */
function replica(leaseMs = 10_000) {
  const [self, stop] = [{ terms: [], hangs: 0, latencyMs: 0 }, new AbortController()];
  const api = {
    get: async () => lease,
    async put(_, { spec }, over, _subresource, timeoutMs) {
      const hangs = self.hangs-- > 0;
      await clock.sleep(hangs ? timeoutMs : self.latencyMs);
      if (hangs) throw new Error("it did not answer in time");
      if (over !== lease?.metadata.resourceVersion) throw new ApiError(409, "conflict");
      lease = { metadata: { resourceVersion: `${Number(over ?? 0) + 1}` }, spec };
      return lease;
    },
  };
  void whileLeading(
    { api, namespace: "a", name: "a", leaseMs, clock, log: silentLog, signal: stop.signal },
    async (term) => {
      const times = { from: clock.monotonic(), to: undefined };
      self.terms.push(times);
      await aborted(term);
      times.to = clock.monotonic();
    },
  );
  onTestFinished(() => stop.abort());
  return self;
}

beforeEach(() => {
  clock = new FakeClock();
  lease = undefined;
});

test.each([
  [1, 1900],
  [2, 1000],
])(
  "a leader keeps its term through %i unanswered renewals, and then one that takes %i ms",
  async (hangs, latencyMs) => {
    const leader = replica();
    await after(100);
    Object.assign(leader, { hangs, latencyMs });
    await after(60_000);
    expect([leader.terms, leader.hangs < 0]).toEqual([[{ from: expect.any(Number), to: undefined }], true]);
  },
);

test.each([
  [10_000, 10_000],
  [30_000, 2000],
  [2000, 30_000],
])("a leader with a Lease of %i ms that is cut off stops before one with %i ms starts", async (leaseMs, othersMs) => {
  const leader = replica(leaseMs);
  await after(100);
  const other = replica(othersMs);
  await after(60_000);
  expect(other.terms).toEqual([]);

  const cutOffAt = clock.monotonic();
  leader.hangs = Number.POSITIVE_INFINITY;
  await after(60_000);
  expect(other.terms[0].from - leader.terms[0].to).toBeGreaterThanOrEqual(leaseMs / 5);
  // It asks twenty times in its own Lease, and so may see both the last renewal and its end that much late.
  expect(other.terms[0].from - cutOffAt).toBeLessThanOrEqual(leaseMs + othersMs / 10);
});
