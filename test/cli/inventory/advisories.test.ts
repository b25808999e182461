import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { readAdvisories } from "../../../cli/inventory/advisories.ts";
import { withCachedIndex } from "../../../cli/inventory/advisory-cache.ts";
import { localPlace, settledVersion } from "../../../cli/inventory/local-advisories.ts";
import { readPlace } from "../../../functions/advisories/files.ts";
import manifest from "../../../package.json" with { type: "json" };
import { advisory } from "../../../schemas/images/osv.ts";
import { advisoryFor } from "../../support/advisories.ts";
import { goLayout, syntheticAdvisories, writeDatabase } from "../../support/advisory-database.ts";
import { exportOf } from "../../support/osv-export.ts";
import { Scratch } from "../../support/scratch.ts";

let scratch: Scratch;
const later = () => Date.now() + 60_000;
const put = (name, module) => scratch.write(`osv/${name}`, JSON.stringify(advisoryFor(module, [{ introduced: "0" }])));
const cacheFolder = () => scratch.path("cache/advisory-index");
const indexFile = () => join(cacheFolder(), readdirSync(cacheFolder())[0]);

beforeEach(() => {
  scratch = new Scratch();
  vi.stubEnv("HALLPASS_CACHE", scratch.path("cache"));
  put("a.json", "a");
  put("deep/b.json", "b");
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  scratch.remove();
});

/** The modules that a run knows of, and the files that it had to read. */
async function run(folder = scratch.path("osv"), now = later) {
  const place = localPlace(folder, now);
  const read = vi.spyOn(place, "read");
  const found = await withCachedIndex({ folder }, (index) => readPlace(place, index));
  const modules = found.map(({ json }) => JSON.parse(String(json)).affected[0].package.name);
  return { modules: modules.join(" "), read: read.mock.calls.join(" ") };
}
const firstRun = { modules: "a b", read: "a.json deep/b.json" };

describe("the index", () => {
  test("spares a second run every file, however the folder is written, and is its owner's alone", async () => {
    expect([await run(), await run(`${relative(".", scratch.path("osv"))}/`)]).toEqual([
      firstRun,
      { modules: "a b", read: "" },
    ]);
    expect([cacheFolder(), indexFile()].map((it) => statSync(it).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(readdirSync(scratch.path("osv"))).toEqual(["a.json", "deep"]);
  });

  test.each([
    ["added", () => put("aa.json", "c"), "a c b", "aa.json"],
    ["removed", () => rmSync(scratch.path("osv/a.json")), "b", ""],
    ["renamed", () => renameSync(scratch.path("osv/a.json"), scratch.path("osv/z.json")), "b a", "z.json"],
    ["renamed to no document", () => renameSync(scratch.path("osv/a.json"), scratch.path("osv/a.txt")), "b", ""],
    ["replaced", () => renameSync(put("new", "c"), scratch.path("osv/a.json")), "c b", "a.json"],
  ])("follows a file that is %s, and reads no other", async (_, change, modules, read) => {
    await run();
    change();
    expect([await run(), await run()]).toEqual([
      { modules, read },
      { modules, read: "" },
    ]);
  });

  test("follows an edit that keeps the size and the modification time", async () => {
    const file = scratch.path("osv/a.json");
    utimesSync(file, 1, 1);
    // By the real clock, since the guard against a second change within one timestamp is part of this.
    await expect.poll(async () => (await run(undefined, Date.now)).read).toBe("");
    utimesSync(put("a.json", "c"), 1, 1);
    expect(await run()).toEqual({ modules: "c b", read: "a.json" });
  });

  test("follows a link that is turned to another file", async () => {
    const link = scratch.path("osv/link.json");
    symlinkSync(put("../c.json", "c"), link);
    put("../d.json", "d");
    expect((await run()).modules).toBe("a b c");
    rmSync(link);
    symlinkSync(scratch.path("d.json"), link);
    expect((await run()).modules).toBe("a b d");
  });

  test("leaves out a file that could still change within its timestamp", async () => {
    const then = () => statSync(scratch.path("osv/a.json")).ctimeMs;
    expect([await run(undefined, then), await run(undefined, then), await run()]).toEqual(Array(3).fill(firstRun));
    const changedAt = (ms) => ({ isFile: () => true, ctimeMs: BigInt(ms), ctimeNs: BigInt(ms) * 1_000_000n });
    expect([5001, 5000].map((ms) => settledVersion(changedAt(ms), 6999) !== undefined)).toEqual([true, false]);
  });

  test("is made again by another release", async () => {
    await run();
    const { version } = manifest;
    onTestFinished(() => void Object.assign(manifest, { version }));
    manifest.version = "99.0.0";
    expect(await run()).toEqual(firstRun);
  });

  test("is made again when the schema has another field", async () => {
    await run();
    onTestFinished(() => void delete advisory.shape.later);
    advisory.shape.later = advisory.shape.summary;
    expect(await run()).toEqual(firstRun);
  });

  test.each([
    ["empty", () => ""],
    ["cut short", (bytes) => bytes.subarray(0, -1)],
    ["altered", (bytes) => Buffer.from(bytes.toString("latin1").replace('"name":"a"', '"name":"c"'), "latin1")],
  ])("is made again if it is %s", async (_, damage) => {
    await run();
    writeFileSync(indexFile(), damage(readFileSync(indexFile())));
    expect([await run(), (await run()).read]).toEqual([firstRun, ""]);
  });

  test.each([
    ["its folder cannot be made", () => vi.stubEnv("HALLPASS_CACHE", scratch.write("file", ""))],
    ["it cannot be replaced", (file) => [rmSync(file), mkdirSync(file)]],
    ["others can write to its folder", () => chmodSync(cacheFolder(), 0o770)],
    ["its folder is another user's", () => vi.spyOn(process, "getuid").mockReturnValue(12_345)],
    [
      "its folder is a link",
      () => [
        renameSync(cacheFolder(), scratch.path("elsewhere")),
        symlinkSync(scratch.path("elsewhere"), cacheFolder()),
      ],
    ],
  ])("is done without if %s", async (_, spoil) => {
    await run();
    spoil(indexFile());
    expect([await run(), await run()]).toEqual([firstRun, firstRun]);
  });

  test("is never put among the advisories", async () => {
    vi.stubEnv("HALLPASS_CACHE", scratch.path("osv/cache"));
    expect([await run(), existsSync(scratch.path("osv/cache"))]).toEqual([firstRun, false]);
  });

  test.each([
    ["xdg", "xdg/hallpass/advisory-index"],
    ["", "home/.cache/hallpass/advisory-index"],
  ])("with XDG_CACHE_HOME %j is in %s", async (xdg, folder) => {
    vi.stubEnv("HOME", scratch.path("home"));
    vi.stubEnv("XDG_CACHE_HOME", xdg && scratch.path(xdg));
    vi.stubEnv("HALLPASS_CACHE", "");
    await run();
    expect(readdirSync(scratch.path(folder))).toHaveLength(1);
  });

  test("is kept for the 16 places that were last used", async () => {
    await run();
    const own = indexFile();
    utimesSync(own, 1, 1);
    for (let at = 10; at < 30; at++) utimesSync(scratch.write(`cache/advisory-index/gone-${at}`, ""), at, at);
    await run();
    const kept = readdirSync(cacheFolder());
    expect([kept.length, existsSync(own), kept.includes("gone-14"), kept.includes("gone-15")]).toEqual([
      16,
      true,
      false,
      true,
    ]);
  });
});

describe("a place", () => {
  const read = (name = "osv") => readAdvisories({ folder: scratch.path(name) }, later);

  test.each([
    ["a faulty file", () => scratch.write("osv/a.json", "{"), "osv/a.json:"],
    ["a link that leads nowhere", () => symlinkSync("nowhere", scratch.path("osv/c.json")), "c.json: no such file"],
    ["a damaged zip", () => scratch.write("osv/all.zip", ""), "all.zip: the zip cannot be read"],
    ["a .json.gz with no twin", () => scratch.write("osv/b.json.gz", ""), "osv/b.json.gz is compressed"],
    ["a tar", () => scratch.write("osv/more.tar.zst", ""), "more.tar.zst is compressed"],
    [
      "a twin that is not read either",
      () => ["c", "c.gz"].map((it) => scratch.write(`osv/${it}`, "")),
      "c.gz is compressed",
    ],
  ])("with %s is an error on every run", async (_, spoil, words) => {
    await read();
    spoil();
    await expect(read()).rejects.toThrow(words);
    await expect(read()).rejects.toThrow(words);
  });

  test("whose file goes between the listing and the reading is an error", async () => {
    const place = { name: "osv", prefix: "osv/", list: async () => new Map([["a.json", "1"]]), read: async () => {} };
    await expect(readPlace(place, new Map())).rejects.toThrow("osv/a.json has just been removed");
  });

  test("may be a zip, or hold one", async () => {
    const zip = scratch.write("osv/deep/all.zip", exportOf("Go", "c", "d"));
    expect([(await run()).modules, (await run(zip)).modules]).toEqual(["a c d b", "c d"]);
    scratch.write("osv/deep/all.zip", exportOf("Go", "e"));
    expect([await run(), (await run(zip)).modules]).toEqual([{ modules: "a e b", read: "deep/all.zip" }, "e"]);
  });

  test("may be Go's database, with its indexes and its compressed twins", async () => {
    const files = goLayout(syntheticAdvisories(40));
    writeDatabase(scratch.path("go"), {
      ...files,
      ...Object.fromEntries(Object.keys(files).map((it) => [`${it}.gz`, "x"])),
    });
    const [first, second] = [await read("go"), await read("go")].map((it) => it.about("Go", "stdlib"));
    expect([first.length, second]).toEqual([30, first]);
  });
});
