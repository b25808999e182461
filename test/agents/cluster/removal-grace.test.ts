import { expect, test } from "vitest";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { allowlistFor, FakeCluster } from "../../support/fake-cluster.ts";

const sync = { removalGrace: "1m" };

async function withDeletedSynchronizer() {
  const it = new FakeCluster();
  const agent = await it.start("a", undefined, { sync });
  await it.install("hook");
  it.api.delete(resources.synchronizers, "hook");
  await it.advance();
  return { it, agent };
}

test("a deleted synchronizer's allowlists stay for the grace period, which a new leader does not start again", async () => {
  const { it, agent } = await withDeletedSynchronizer();
  await it.advance(30_000);
  await agent.stop();
  const next = await it.start("b", undefined, { sync });

  await it.advance(29_999);
  expect(next.admits("hook")).toBe(true);
  await it.advance(2500);
  expect([next.admits("hook"), it.api.get(resources.allowlists, "hook")]).toEqual([false, undefined]);
});

test("they are still kept up to date meanwhile", async () => {
  const { it, agent } = await withDeletedSynchronizer();
  await it.upload("hook.yaml", allowlistFor("hook", "hook-2"));
  expect([agent.admits("hook"), agent.admits("hook-2")]).toEqual([false, true]);
});

test("one that is made again in time loses nothing", async () => {
  const { it, agent } = await withDeletedSynchronizer();
  await it.advance(50_000);
  await it.sync("hook", ["hook.yaml"]);
  await it.advance(60_000);
  expect([agent.admits("hook"), it.api.writes.filter((line) => line.includes("delete"))]).toEqual([true, []]);
});

test("a path that is taken out of a synchronizer gets no grace", async () => {
  const it = new FakeCluster();
  const agent = await it.start("a");
  await it.install("hook");
  await it.sync("hook", []);
  expect(agent.admits("hook")).toBe(false);
});

test("a new leader that cannot list the synchronizers does not take them for deleted", async () => {
  const it = new FakeCluster();
  const first = await it.start("a");
  await it.install("hook");
  await first.stop();
  it.api.fail(/list allowlistsynchronizers/);
  const next = await it.start("b", undefined, { sync });
  await it.advance(90_000);
  expect(next.admits("hook")).toBe(true);
});
