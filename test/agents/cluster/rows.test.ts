import { expect, test } from "vitest";
import { using } from "../../../agents/cluster/runtime/rows.ts";
import { aborted } from "../../../clients/control/signals.ts";
import { FakeCluster } from "../../support/fake-cluster.ts";

const error = new Error("it cannot go on");
const rejects = () => Promise.reject(error);
function throws() {
  throw error;
}

test.each([
  ["throws", throws],
  ["rejects", rejects],
  ["cannot get its ports", using(throws, [])],
  ["fails in a leader", { lease: "lease", rows: [({ signal }) => aborted(signal), using((it) => it, [rejects])] }],
])("a row that %s stops the process, once the others have stopped and been finalized", async (_, row) => {
  const [it, steps] = [new FakeCluster(), []];
  const server = async ({ clock, signal }) => {
    await aborted(signal);
    await clock.sleep(1000);
    steps.push("closed");
  };
  const controller = () => ({ name: "a", reconcile: () => undefined, finalize: async () => steps.push("finalized") });
  const agent = await it.start("a", [], { rows: [controller, server, row] });
  expect(agent.outcome).toBe("running");
  await it.advance(1000);
  expect([agent.outcome, steps]).toEqual([error, ["closed", "finalized"]]);
});

test("a controller whose run fails stops nothing", async () => {
  const it = new FakeCluster();
  const agent = await it.start("a", [], { rows: [() => ({ name: "a", warning: "failed", reconcile: throws })] });
  await it.advance(10_000);
  expect([agent.outcome, agent.warnings]).toMatchObject(["running", [{ message: "failed" }]]);
});

test("a process runs only the rows of its own roles, whatever its configuration has", async () => {
  const it = new FakeCluster();
  await it.start("a", ["sync"], { admission: {}, gateway: {} });
  expect(it.api.writes.filter((line) => line.includes("leases"))).toEqual(["a put leases/hallpass-sync"]);
});
