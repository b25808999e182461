import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { FakeCluster, inHallpass } from "../../support/fake-cluster.ts";

async function twoReplicas() {
  const it = new FakeCluster();
  it.api.apply(resources.webhooks, { metadata: { name: "hallpass" } });
  const [a, b] = [await it.start("a"), await it.start("b")];
  const leaders = () => Promise.all([a, b].map((agent) => agent.metric("sync_leader")));
  return { it, a, b, leaders };
}

test("only the leader writes, and has values in its gauges", async () => {
  const { it, a, b, leaders } = await twoReplicas();
  await it.install("cni");
  await it.advance(20_000);

  expect(it.api.requests.filter((line) => /^b (put|delete) /.test(line))).toEqual([]);
  expect([a.admits("cni"), b.admits("cni"), await leaders()]).toEqual([true, true, [1, 0]]);
  const installed = 'sync_files{phase="Installed"}';
  expect([await a.metric(installed), await b.metric(installed)]).toEqual([1, undefined]);
});

test("a leader that stops gives up its Leases, and the next starts at once", async () => {
  const { it, a, leaders } = await twoReplicas();
  await a.stop();
  const held = it.api.list({ resource: inHallpass(resources.leases) }).flatMap(({ spec }) => spec.holderIdentity ?? []);
  expect([a.outcome, held]).toEqual(["stopped", ["b"]]);
  await it.advance(500);
  expect(await leaders()).toEqual([0, 1]);
});

test("a frozen NATS holds up neither a leader's end nor the next one's start", async () => {
  const { it, a, leaders } = await twoReplicas();
  it.nats.state = "frozen";
  await it.advance(31_000);
  expect(it.reports("status", "tried").length).toBeGreaterThan(it.reports("status").length);

  await a.stop();
  expect([a.outcome, it.nats.subscriptions.size]).toEqual(["stopped", 0]);
  await it.advance(500);
  expect(await leaders()).toEqual([0, 1]);
});

test("a killed leader is followed once its Lease has run out, and the next makes up for the gap", async () => {
  const { it, a, b } = await twoReplicas();
  await a.kill();
  await it.install("cni");
  await it.advance(9999);
  expect(b.admits("cni")).toBe(false);
  await it.advance(1000);
  expect(b.admits("cni")).toBe(true);
});

test("a leader that cannot renew its Lease stops before the next starts", async () => {
  const { it, leaders } = await twoReplicas();
  it.api.hang(/^a put leases/);
  const seen = new Set();
  for (let step = 0; step < 24; step++, await it.advance(500)) seen.add(`${await leaders()}`);
  expect([...seen]).toEqual(["1,0", "0,0", "0,1"]);
});

test("a deleted Lease still binds", async () => {
  const { it, leaders } = await twoReplicas();
  it.api.delete(inHallpass(resources.leases), "hallpass-sync");
  await it.advance(1000);
  expect(await leaders()).toEqual([1, 0]);
  await it.advance(20_000);
  expect(await leaders()).toEqual([1, 0]);
});

test("a leader that has lost its Lease starts none of the writes that it had planned", async () => {
  const { it } = await twoReplicas();
  const resume = it.api.hang(/^a put secrets/);
  for (let at = 0; at < 20; at++) await it.upload(`${at}.yaml`, `list-${at}`);
  await it.sync("all", ["*"]);
  it.api.fail(/^a \w+ leases\/hallpass-sync/);
  await it.advance(8000);

  const from = it.api.requests.length;
  resume();
  await it.advance(5000);
  expect(it.api.requests.slice(from).filter((line) => /^a put (?!leases)/.test(line))).toEqual([]);
  expect(it.status("all").ready).toBe("True");
});

test("a term's watches, subscriptions and listeners end with it, and the next term starts afresh", async () => {
  const it = new FakeCluster();
  const leases = /\w+ leases\/hallpass-(sync|webhooks)/;
  let restore = it.api.fail(leases);
  const agent = await it.start("a");
  const { shared, signal } = agent.ports;
  const held = () => ({
    watches: it.api.openWatches,
    subscriptions: it.nats.subscriptions.size,
    listeners: [shared.pods(), shared.enforced(), shared.installed()].map((cache) => cache.listenerCount("change")),
    onReconnect: agent.connection.listenerCount("reconnect"),
    onAbort: getEventListeners(signal, "abort").length,
  });
  const asFollower = held();

  for (const name of ["first", "second"]) {
    restore();
    await it.advance(500);
    await it.install(name);
    expect([agent.admits(name), await agent.metric("sync_leader")]).toEqual([true, 1]);
    restore = it.api.fail(leases);
    await it.advance(10_000);
    expect([held(), await agent.metric('sync_files{phase="Installed"}')]).toEqual([asFollower, undefined]);
  }
});
