import { expect, test } from "vitest";
import { templateFetcher } from "../../../agents/cluster/admission/templates.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { FakeApiServer } from "../../support/fake-api-server.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { controllerFor, pod } from "../../support/objects.ts";

async function cache() {
  const clock = new FakeClock();
  // To lru-cache, an entry from the time 0 has no age.
  await clock.advance(1);
  const api = new FakeApiServer(clock);
  const fetch = templateFetcher(api.client("a"), clock);
  const { uid } = api.apply(
    { ...resources.daemonSets, namespace: "tools" },
    controllerFor("DaemonSet", pod()),
  ).metadata;
  const template = (owner = {}) =>
    fetch("tools", { apiVersion: "apps/v1", kind: "DaemonSet", name: "agent", uid, ...owner });
  return { api, clock, template };
}

test("a controller whose pods are denied on every node costs one request in five seconds", async () => {
  const { api, clock, template } = await cache();
  const found = await Promise.all(Array.from({ length: 100 }, () => template()));
  await clock.advance(5000);
  await template();
  expect([found.every((it) => it.name === "agent"), api.requests.length]).toEqual([true, 1]);
  await clock.advance(1);
  await template();
  expect(api.requests).toHaveLength(2);
});

test("denials for ever new owners cost 200 requests in five seconds, and evict no template", async () => {
  const { api, clock, template } = await cache();
  const flood = (round) => Promise.all(Array.from({ length: 1000 }, (_, at) => template({ uid: `${round}-${at}` })));
  await template();
  await flood(1);
  expect([(await template()).name, api.requests.length]).toEqual(["agent", 200]);
  await clock.advance(5001);
  await flood(2);
  expect(api.requests).toHaveLength(400);
});

test("an owner with the wrong uid, or a request that fails, gives no template", async () => {
  const { api, template } = await cache();
  expect(await template({ uid: "claimed" })).toBeUndefined();
  api.fail(/get/);
  expect([await template(), await template(), api.requests.length]).toEqual([undefined, undefined, 2]);
});
