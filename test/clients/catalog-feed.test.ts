import { EventEmitter } from "node:events";
import { expect, test, vi } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { CatalogFeed } from "../../clients/nats/catalog-feed.ts";
import { FakeClock } from "../support/fake-clock.ts";

test("a stop ends a long read of the catalog, which does not then count as read", async () => {
  const [clock, stop, unsubscribe] = [new FakeClock(), new AbortController(), vi.fn()];
  async function ask(_, body) {
    await clock.sleep(10);
    const { seq = 1 } = JSON.parse(body);
    const headers = { code: seq > 1000 ? 404 : 0, get: (name) => (name === "Nats-Sequence" ? `${seq}` : "") };
    return { headers, data: Buffer.from("value") };
  }
  const parts = { isUp: true, requester: { ask }, nats: { subscribe: () => ({ unsubscribe }) } };
  const listener = { onValue: vi.fn(), onRead: vi.fn() };
  const feed = new CatalogFeed(Object.assign(new EventEmitter(), parts), listener);
  feed.follow(["files.>"]);
  const endedAt = feed.run({ clock, log: silentLog, signal: stop.signal }).then(clock.monotonic);
  await clock.advance(35);
  stop.abort();
  await clock.advance(1000);
  expect(await endedAt).toBe(40);
  expect([listener.onValue, listener.onRead, unsubscribe].map(({ mock }) => mock.calls.length)).toEqual([3, 0, 1]);
});
