import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { passReporter } from "../../../agents/node/inventory/reporter.ts";
import { Scope } from "../../../agents/node/scope.ts";
import { silentLog } from "../../../clients/logs/silent.ts";
import { nodeRoutes } from "../../../schemas/node-api.ts";
import { useFakeClock } from "../../support/clock.ts";

const passWith = (build: string) => ({ counters: {}, containers: [{ pod: "p", builds: [build] }], builds: new Map() });

/** A node that has its scope and has reported once, whose gateway answers a poll when the test says so. */
async function reportingNode(everyMs = 60_000) {
  useFakeClock();
  const [stop, polls, reports] = [new AbortController(), [], vi.fn(async () => ({ missing: [] }))];
  onTestFinished(() => stop.abort());
  const post = (path) =>
    path === nodeRoutes.scope ? new Promise((resolve, reject) => polls.push({ resolve, reject })) : reports();
  const scope = new Scope({ post }, silentLog);
  const report = passReporter(scope, { post }, everyMs);
  async function answer(revision?: string) {
    while (polls.length === 0) await vi.advanceTimersByTimeAsync(100);
    expect(polls).toHaveLength(1);
    if (revision) polls.pop().resolve({ node: "n", revision, pods: [{ uid: "p" }] });
    else polls.pop().reject(new Error("the gateway has gone"));
    await setImmediate();
  }
  void scope.follow(() => undefined, stop.signal);
  await answer("1");
  await report(passWith("a"));
  return { report, answer, reports };
}

test("a pass that repeats the last waits for the end of the poll, and news does not", async () => {
  const { report, answer, reports } = await reportingNode();
  const repeat = report(passWith("a"));
  await setImmediate();
  expect(reports).toHaveBeenCalledTimes(1);
  await Promise.all([answer("1"), repeat]);
  await report(passWith("b"));
  expect(reports).toHaveBeenCalledTimes(3);
});

test.each([
  ["changes", ["2"]],
  ["is lost", [undefined, "1"]],
])("when the scope %s, a waiting pass is dropped and the next is sent at once", async (_, revisions) => {
  const { report, answer, reports } = await reportingNode();
  const repeat = report(passWith("a"));
  for (const revision of revisions) await answer(revision);
  await repeat;
  expect(reports).toHaveBeenCalledTimes(1);
  await report(passWith("a"));
  expect(reports).toHaveBeenCalledTimes(2);
});

test("a repeat that fails is sent again at once", async () => {
  const { report, answer, reports } = await reportingNode();
  reports.mockRejectedValueOnce(new Error("refused"));
  await Promise.all([expect(report(passWith("a"))).rejects.toThrow("refused"), answer("1")]);
  await report(passWith("a"));
  expect(reports).toHaveBeenCalledTimes(3);
});

test("the scope is followed again before a repeat's builds are sent", async () => {
  const { report, answer, reports } = await reportingNode();
  reports.mockResolvedValueOnce({ missing: ["a"] }).mockReturnValueOnce(new Promise(() => undefined));
  void report({ ...passWith("a"), builds: new Map([["a", "{}"]]) });
  await answer("1");
  await answer("2");
  expect(reports).toHaveBeenCalledTimes(3);
});

test("passes that come more often than polls end never wait", async () => {
  const { report, reports } = await reportingNode(10_000);
  await report(passWith("a"));
  expect(reports).toHaveBeenCalledTimes(2);
});
