import { expect, test, vi } from "vitest";
import { inventoryReporter, passReporter } from "../../../agents/node/inventory/reporter.ts";
import { Scope, scopePoll } from "../../../agents/node/inventory/scope.ts";
import { nodeRoutes } from "../../../schemas/messages/node-api.ts";
import { gapsOf, nodePorts } from "../../support/node-ports.ts";

const passWith = (build: string) => ({ counters: {}, containers: [{ pod: "p", builds: [build] }], builds: new Map() });

/** A node whose gateway answers a poll when the test says so. With no revision, the poll fails. */
function pollingNode() {
  const [node, scope, reports] = [nodePorts(), new Scope(), vi.fn(async () => ({ missing: [] }))];
  Object.assign(node.routes, { [nodeRoutes.inventory]: reports, [nodeRoutes.builds]: reports });
  void node.run(scopePoll({ ...node.ports, scope }));
  const answer = (revision?: string) =>
    node.answer(revision ? { node: "n", revision, pods: [{ uid: "p" }] } : new Error("the gateway has gone"));
  return { ...node, scope, reports, answer };
}

/** It has its scope, and has reported once. */
async function reportingNode(intervalMs = 60_000) {
  const node = pollingNode();
  const report = passReporter(node.scope, node.ports.gateway, intervalMs);
  await node.answer("1");
  await report(passWith("a"));
  return { ...node, report };
}

function scanningNode() {
  const [node, scans] = [pollingNode(), []];
  const scanner = { scan: async () => scans.push({ at: node.clock.monotonic() }) && passWith("a") };
  const ports = { ...node.ports, scope: node.scope, scanner, executables: { opened: 0 }, intervalMs: 60_000 };
  return { ...node, scans, ended: node.run(inventoryReporter(ports)) };
}

test("nothing is scanned without a scope, nor once it is lost", async () => {
  const { clock, answer, scans, scope } = scanningNode();
  await clock.advance(300_000);
  expect(scans).toHaveLength(0);
  await answer("1");
  await clock.advance(1000);
  await answer();
  await clock.advance(300_000);
  expect([scans.length, scope.has("p")]).toEqual([1, false]);
});

test("a burst of changes makes a pass a second, and a repeat's wait does not put off the next", async () => {
  const { clock, answer, scans } = scanningNode();
  await clock.advance(5000);
  for (const revision of ["1", "2", "3"]) await answer(revision);
  await clock.advance(80_000);
  await answer("3");
  await clock.advance(50_000);
  expect(gapsOf(scans).slice(-2)).toEqual([60_000, 60_000]);
  expect(gapsOf(scans)[0]).toBe(1000);
});

test("a pass that was lost is made again soon", async () => {
  const { clock, answer, reports } = scanningNode();
  await clock.advance(5000);
  reports.mockRejectedValueOnce(new Error("refused"));
  await answer("1");
  await clock.advance(100);
  expect(reports).toHaveBeenCalledTimes(2);
});

test("a stop empties the scope, and ends a repeat's wait", async () => {
  const { clock, answer, stop, ended, scope, scans, reports } = scanningNode();
  await answer("1");
  await clock.advance(70_000);
  stop();
  await ended;
  expect([scans.length, reports.mock.calls.length, scope.has("p")]).toEqual([2, 1, false]);
});

test("a pass that repeats the last waits for the end of the poll, and news does not", async () => {
  const { report, answer, reports, clock } = await reportingNode();
  const repeat = report(passWith("a"));
  await clock.advance();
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
  void report({ ...passWith("a"), builds: new Map([["a", { id: "a", json: "{}" }]]) });
  await answer("1");
  await answer("2");
  expect(reports).toHaveBeenCalledTimes(3);
});

test("passes that come more often than polls end never wait", async () => {
  const { report, reports } = await reportingNode(10_000);
  await report(passWith("a"));
  expect(reports).toHaveBeenCalledTimes(2);
});
