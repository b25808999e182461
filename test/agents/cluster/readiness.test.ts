import { expect, test } from "vitest";
import { FakeCluster } from "../../support/fake-cluster.ts";

test.each([
  ["admission", "list secrets"],
  ["admission", "list pods"],
  ["admission", "list daemonsets"],
  ["admission", "apply leases"],
  ["admission", "put secrets/hallpass-serving"],
  ["gateway", "list nodes"],
  ["gateway", "list namespaces"],
  ["gateway", "put secrets/hallpass-gateway-serving"],
])("%s is not ready until it can %s", async (role, request) => {
  const it = new FakeCluster();
  const restore = it.api.fail(new RegExp(request));
  const agent = await it.start("a", [role]);
  await it.advance(5000);
  expect(agent.isReady).toBe(false);
  restore();
  await it.advance(5000);
  expect(agent.isReady).toBe(true);
});

test.each([
  ["its Lease", /apply leases/],
  ["its watch of the Secrets", /(list|watch) secrets/],
])("a replica that loses only %s stays ready", async (_, requests) => {
  const it = new FakeCluster();
  const agent = await it.start("a", ["admission"]);
  it.api.cutOff(requests);
  await it.advance(30_000);
  expect(agent.isReady).toBe(true);
});

test("one that loses both is ready only until its Lease runs out, and again when either is back", async () => {
  const it = new FakeCluster();
  const agent = await it.start("a", ["admission"]);
  it.api.hang(/apply leases/);
  const restore = it.api.cutOff(/(list|watch) secrets/);
  await it.advance(9999);
  expect(agent.isReady).toBe(true);
  await it.advance(1);
  expect(agent.isReady).toBe(false);
  restore();
  await it.advance(5000);
  expect(agent.isReady).toBe(true);
});
