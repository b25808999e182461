import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { downloadExport } from "../../../clients/osv/export.ts";
import { openLibrary } from "../../../functions/advisories/library.ts";
import { refreshAdvisories } from "../../../functions/advisories/refresh-advisories.ts";
import manifest from "../../../package.json" with { type: "json" };
import { indexAdvisory } from "../../../rules/advisories/advisories.ts";
import { packCopy, unpackCopy } from "../../../rules/advisories/copy.ts";
import { advisoryLimits, KiB, MiB } from "../../../schemas/limits.ts";
import { unitMs } from "../../../schemas/time.ts";
import { advisoryFor } from "../../support/advisories.ts";
import { serve } from "../../support/http.ts";
import { exportOf, startOsvExport } from "../../support/osv-export.ts";
import { Scratch } from "../../support/scratch.ts";
import { zipOf } from "../../support/zip.ts";
import { workersInMemory } from "../workers-in-memory.ts";

const always = (name) => advisoryFor(name, [{ introduced: "0" }]);
const tickOf = (clients) => refreshAdvisories.run({ data: Buffer.from('{"version":1}') }, clients);

async function pipeline(more = {}) {
  const [osv, { clock, values, worker }] = [await startOsvExport(), workersInMemory()];
  const start = (changes = {}) =>
    worker({ advisories: { refreshEvery: "1h", refreshFrom: osv.url, ...more, ...changes } }).clients;
  const clients = start();
  const library = await openLibrary(clients);
  return {
    ...{ osv, clock, values, start, clients, library },
    /** Gives the statuses that the export answered with. */
    async tick(afterMs = 0, on = clients) {
      await clock.advance(afterMs);
      await tickOf(on);
      return osv.statuses.splice(0);
    },
    async knows(module, from = library) {
      return (await from.look()).advisories.about("Go", module).length > 0;
    },
    parts: () => [...values.keys()].filter((key) => /^osv\.Go\./.test(key)),
  };
}

test.each([undefined, { folder: "osv" }])("with advisories %j, nothing is tried", async (advisories) => {
  const { clients } = workersInMemory().worker({ advisories });
  // Every try starts with a read of its record, so without a state it fails before it can ask a server.
  await expect(tickOf({ ...clients, state: undefined })).resolves.toBeUndefined();
});

test("the export is asked for once in each period, among all workers, and downloaded only if it changed", async () => {
  const it = await pipeline();
  await expect(it.library.look()).rejects.toThrow("no copy of OSV's export for Go: no download has finished");
  await Promise.all([tickOf(it.clients), tickOf(it.start())]);
  expect(await it.tick()).toEqual([200, 200]);
  const first = await it.library.look();
  expect([first.advisories.about("crates.io", "first").length, first.gaps]).toEqual([1, []]);

  expect([await it.tick(unitMs.h - 1, it.start()), await it.tick(1)]).toEqual([[], [304, 304]]);
  const second = await it.library.look();
  expect([second.stamp, second.advisories === first.advisories]).toEqual([first.stamp, true]);

  it.osv.replies.Go = exportOf("Go", "example.com/second");
  expect(await it.tick(unitMs.h)).toEqual([200, 304]);
  expect([await it.knows("example.com/first"), await it.knows("example.com/second")]).toEqual([false, true]);
  expect([(await it.library.look()).stamp === first.stamp, it.parts().length]).toEqual([false, 1]);
});

test("a mirror with no ETag is asked by date", async () => {
  const [it, date] = [await pipeline(), "Tue, 01 Jan 2030 00:00:00 GMT"];
  it.osv.replies.Go = [200, it.osv.replies.Go, { "last-modified": date }];
  await it.tick();
  await it.tick(unitMs.h);
  expect(it.osv.seen.map(({ headers }) => headers["if-modified-since"])).toEqual([
    undefined,
    undefined,
    date,
    undefined,
  ]);
});

const other = exportOf("Go", "example.com/second");
test.each([
  ["an outage", [503], "answered 503"],
  ["a redirect", [302, "", { location: "/osv/crates.io/all.zip" }], "Redirects are not followed"],
  ["an empty body", [200, ""], "the zip cannot be read"],
  ["a proxy's page", [200, "<html></html>"], "the zip cannot be read"],
  ["a zip that is cut short", other.subarray(0, -9), "the zip cannot be read"],
  ["a wrong checksum", zipOf({ "a.json": always("b") }, { crc: 1 }), "checksum"],
  ["an empty zip", zipOf({}), "holds no OSV advisory"],
  ["another ecosystem's zip", exportOf("crates.io", "a"), "has no advisory for Go"],
  ["one faulty advisory", zipOf({ "a.json": always("b"), "b.json": always("c ") }), "all.zip/b.json:1: affected"],
])("after %s the last good copy stays, with a gap, until a retry works", async (_, reply, words) => {
  const it = await pipeline();
  await it.tick();
  const before = await it.library.look();
  it.osv.replies.Go = reply;
  expect(await it.tick(unitMs.h)).toHaveLength(2);
  const { gaps, stamp } = await it.library.look();
  expect(gaps).toEqual([expect.stringContaining(words)]);
  expect(gaps[0]).toContain("the advisories for Go are as of 2030-01-01T00:00:00Z");
  expect([stamp === before.stamp, await it.knows("example.com/first", await openLibrary(it.start()))]).toEqual([
    false,
    true,
  ]);

  it.osv.replies.Go = other;
  expect([await it.tick(15 * unitMs.m - 1), await it.tick(1)]).toEqual([[], [200]]);
  expect([(await it.library.look()).gaps, await it.knows("example.com/second")]).toEqual([[], true]);
});

test.each([
  [404, "answered 404"],
  [304, "answered 304 to a request with no condition"],
])("an ecosystem whose first answer is %i makes the advisories unreadable", async (status, words) => {
  const it = await pipeline();
  it.osv.replies["crates.io"] = [status];
  await it.tick();
  await expect(it.library.look()).rejects.toThrow(new RegExp(`no copy of OSV's export for crates.io: .*${words}`));
});

test("a copy that nothing refreshes becomes a gap", async () => {
  const it = await pipeline();
  await it.tick();
  await it.clock.advance(2 * (unitMs.h + unitMs.m) - 1);
  expect((await it.library.look()).gaps).toEqual([]);
  await it.clock.advance(1);
  expect((await it.library.look()).gaps).toEqual(Array(2).fill(expect.stringContaining("no refresh has finished")));
});

test("a part that does not verify is not believed, and is downloaded again", async () => {
  const it = await pipeline();
  await it.tick();
  const [key] = it.parts();
  const forged = await pipeline();
  await forged.tick();
  it.values.set(key, forged.values.get(key));
  await expect(it.library.look()).rejects.toThrow("no copy of OSV's export for Go");
  expect([await it.tick(unitMs.h), await it.knows("example.com/first")]).toEqual([[200, 304], true]);
});

test("a reader that a refresh overtakes gets the new copy", async () => {
  const it = await pipeline();
  await it.tick();
  it.osv.replies.Go = other;
  const reader = it.start();
  const { get } = reader.state;
  reader.state.get = vi.fn(get).mockImplementationOnce(async (key) => {
    const old = await get(key);
    await it.tick(unitMs.h);
    return old;
  });
  expect(await it.knows("example.com/second", await openLibrary(reader))).toBe(true);
});

test("a copy that NATS has no room for leaves the last good one, and no part of itself", async () => {
  const it = await pipeline();
  await it.tick();
  const before = it.parts();
  it.osv.replies.Go = zipOf({ "a.json": { ...always("b"), summary: randomBytes(500 * KiB).toString("hex") } });
  const { put } = it.clients.state;
  it.clients.state.put = (key, ...rest) =>
    key.endsWith(".1") ? Promise.reject(new Error("no room")) : put(key, ...rest);
  await it.tick(unitMs.h);
  expect([it.parts(), (await it.library.look()).gaps]).toEqual([before, [expect.stringContaining("no room")]]);
});

test("another URL or another release downloads at once, with no condition", async () => {
  const [it, mirror, { version }] = [await pipeline(), await startOsvExport(), manifest];
  await it.tick();
  onTestFinished(() => void Object.assign(manifest, { version }));
  manifest.version = "99.0.0";
  expect(await it.tick()).toEqual([200, 200]);
  await it.tick(0, it.start({ refreshFrom: `${mirror.url}/` }));
  expect(mirror.statuses).toEqual([200, 200]);
});

test.each(["osv", "osv/own.zip"])("the operator's own files in %s count beside the export", async (name) => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  scratch.write("osv/own.zip", exportOf("Go", "example.com/own"));
  const it = await pipeline({ folder: scratch.path(name) });
  await it.tick();
  expect([await it.knows("example.com/own"), await it.knows("example.com/first")]).toEqual([true, true]);
  scratch.write("osv/own.zip", exportOf("Go", "example.com/newer"));
  expect([await it.knows("example.com/own"), await it.knows("example.com/newer")]).toEqual([false, true]);
});

test("a copy is stored in parts that each fit a message, up to a limit", () => {
  const advisories = [{ ...always("a"), summary: `é${randomBytes(MiB).toString("hex")}` }, always("b")];
  const parts = packCopy(advisories.map(indexAdvisory), "ours");
  const readBy = (reader) => unpackCopy(parts, reader).map(({ json }) => JSON.parse(json));
  expect([parts[0].length, readBy("ours"), readBy("another")]).toEqual([512 * KiB, advisories, advisories]);
  expect(() => packCopy(advisories.map(indexAdvisory), "ours", { copyBytes: MiB })).toThrow("the limit of 1 MiB");
  expect(() => unpackCopy(parts.slice(1), "ours")).toThrow("not one that this release can read");
});

test("a copy that another release packed is held to this one's schema", () => {
  const parts = packCopy([indexAdvisory(always("a "))], "another");
  expect(() => unpackCopy(parts, "ours")).toThrow("Use the same release as the workers.");
});

test("a download stops at its limits of size and time", async () => {
  const { url } = await serve(({ url }) =>
    url.pathname === "/large" ? [200, Buffer.alloc(MiB)] : new Promise(() => {}),
  );
  const limited = (path, limits) => downloadExport(new URL(path, url), {}, { ...advisoryLimits, ...limits });
  expect((await limited("/large", { zipBytes: 100 })).bytes).toHaveLength(101);
  await expect(limited("/silent", { downloadMs: 1 })).rejects.toThrow("cannot reach 127.0.0.1");
});
