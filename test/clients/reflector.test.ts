import { expect, onTestFinished, test, vi } from "vitest";
import { Reflector } from "../../clients/kubernetes/reflector.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { FakeApiServer } from "../support/fake-api-server.ts";
import { FakeClock } from "../support/fake-clock.ts";

// test/e2e/longevity.full.test.ts has a real API server expire a watch.
const resource = { ...resources.secrets, namespace: "a" };
const secret = (name, data = "1") => ({ metadata: { name, labels: { ours: "yes" } }, data });

async function watching(changes = {}) {
  const [clock, stop, warn] = [new FakeClock(), new AbortController(), vi.fn()];
  const api = new FakeApiServer(clock);
  onTestFinished(() => stop.abort());
  api.apply(resource, secret("first"));
  const ports = { api: { ...api.client("a"), ...changes }, clock, log: { warn }, signal: stop.signal };
  const cache = new Reflector(ports, { resource, labelSelector: "ours" }, ({ data }) => data);
  await clock.advance();
  const lists = () => api.requests.filter((line) => line.includes("list")).length;
  return { api, cache, clock, lists, warn, names: () => [...cache.items.keys()] };
}

test("after a failure it keeps what it had, says so once, and lists again for what it missed", async () => {
  const { api, cache, clock, lists, names, warn } = await watching();
  const restore = api.cutOff(/list|watch/);
  await clock.advance(60_000);
  api.delete(resource, "first");
  api.apply(resource, secret("second"));
  expect([names(), cache.hasSynced, cache.isWatching]).toEqual([["first"], true, false]);
  expect(warn.mock.calls.map(([{ error }]) => error)).toEqual(["the test broke the watch", "the test refused it"]);
  expect(lists()).toBeLessThan(25);

  restore();
  await clock.advance(5000);
  expect([names(), cache.isWatching]).toEqual([["second"], true]);
});

test("a watch that has expired is no cause for a warning", async () => {
  const { api, clock, lists, warn } = await watching();
  api.endWatches(/watch/, 410);
  await clock.advance(200);
  expect([lists(), warn.mock.calls]).toEqual([2, []]);
});

test("a watch that ends in the ordinary way goes on at once, from where it was", async () => {
  const { api, clock, lists, names } = await watching();
  await clock.advance(60_000);
  api.endWatches(/watch/);
  api.apply(resource, secret("second"));
  await clock.advance();
  expect([names(), lists()]).toEqual([["first", "second"], 1]);
});

test("a watch that ends at once is asked for ever more slowly, with no new listing", async () => {
  const watch = vi.fn(() => (watch.mock.calls.length < 100 ? [] : [new Promise(() => undefined)]));
  const { cache, clock, lists } = await watching({ watch });
  await clock.advance(60_000);
  expect([watch.mock.calls.length > 10, watch.mock.calls.length < 25]).toEqual([true, true]);
  expect([lists(), cache.isWatching]).toEqual([1, true]);
});

test("its own writes show at once, and a late event undoes none of them", async () => {
  const { api, cache, clock } = await watching();
  const [resume, seen] = [api.hang(/watch/), []];
  cache.on("change", () => seen.push(cache.get("first")));
  for (const data of ["2", "3"]) await cache.put(secret("first", data));
  await cache.delete("first", cache.items.get("first").version);
  await cache.put(secret("first", "4"));
  resume();
  await clock.advance();
  expect(seen).toEqual(["2", "3", undefined, "4"]);
});

test("it neither replaces nor deletes what has changed unseen", async () => {
  const { api, cache } = await watching();
  api.hang(/watch/);
  api.apply(resource, secret("first", "theirs"));
  await expect(cache.put(secret("first", "ours"))).rejects.toMatchObject({ status: 409 });
  await expect(cache.delete("first", cache.items.get("first").version)).rejects.toMatchObject({ status: 409 });
});

test("an object that loses its label goes from the copy, and can be written over", async () => {
  const { api, cache, clock, names } = await watching();
  api.apply(resource, { metadata: { name: "first" } });
  await clock.advance();
  expect(names()).toEqual([]);
  await cache.put(secret("first", "2"));
  expect(api.get(resource, "first").data).toBe("2");
});
