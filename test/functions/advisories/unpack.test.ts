import { describe, expect, test } from "vitest";
import { unpackAdvisories } from "../../../functions/advisories/unpack.ts";
import { Advisories } from "../../../rules/advisories/advisories.ts";
import { advisoryLimits, KiB, MiB } from "../../../schemas/limits.ts";
import { advisoryFor } from "../../support/advisories.ts";
import { goLayout, syntheticAdvisories } from "../../support/advisory-database.ts";
import { zipOf } from "../../support/zip.ts";

const always = (name) => advisoryFor(name, [{ introduced: "0" }]);
const modulesIn = async (name, bytes, limits = {}) =>
  (await unpackAdvisories(name, bytes, { ...advisoryLimits, ...limits })).flatMap(({ modules }) =>
    modules.map((it) => it.split("\n")[1]),
  );

describe("a zip", () => {
  test("gives its documents, at any depth, and passes over the rest", async () => {
    const files = {
      "./a.json": always("a"),
      "ID/": "",
      "ID/b.yaml": always("b"),
      "ID/b.yaml.gz": "x",
      "__MACOSX/._a.json": "\0\0",
      "README.md": "#",
    };
    expect(await modulesIn("ALL.ZIP", zipOf(files))).toEqual(["a", "b"]);
  });

  test("is known by its content too", async () => {
    expect(await modulesIn("standard input", zipOf({ "a.json": always("a") }))).toEqual(["a"]);
  });

  test("of Go's database gives its advisories, and nothing for its indexes", async () => {
    expect(await modulesIn("vulndb.zip", zipOf(goLayout(syntheticAdvisories(50))))).toHaveLength(50);
  });

  const one = { "a.json": always("a") };
  const two = { ...one, "b.json": { ...always("b"), summary: "x".repeat(2 * KiB) } };
  test.each([
    ["too many bytes", zipOf(one), { zipBytes: 100 }, "the zip is larger than the limit"],
    ["too many files", zipOf(two), { zipFiles: 1 }, "more than the limit of 1 files"],
    ["too much in all", zipOf(two), { unzippedBytes: 2 * KiB }, "unpacks to more than the limit of 2 KiB"],
    ["too much in one file", zipOf(two), { fileBytes: KiB }, "a file in the zip is larger than the limit of 1 KiB"],
    ["too much to keep", zipOf(two), { keptBytes: KiB }, "its advisories take more than the limit of 1 KiB"],
    [
      "a file that is larger than it says",
      zipOf({ "a.json": " ".repeat(MiB) }, { size: 9 }),
      {},
      "larger than 10 bytes",
    ],
    ["a file that is smaller than it says", zipOf(one, { size: KiB }), {}, "does not match its size"],
    ["a wrong checksum", zipOf(one, { crc: 0 }), {}, "its checksum. Fetch it again."],
    ["bzip2", zipOf(one, { method: 12 }), {}, "other than deflate"],
    ["a zip inside", zipOf({ ...one, "b.zip": zipOf(one) }), {}, "a.zip/b.zip is compressed"],
    ["a faulty file", zipOf({ ...one, "b.json": "{" }), {}, "a.zip/b.json:"],
    ["no advisory", zipOf({ "a.md": "#" }), {}, "holds no OSV advisory"],
    ["no end", zipOf(one).subarray(0, -1), {}, "a.zip: the zip cannot be read"],
  ])("with %s is refused", async (_, bytes, limits, words) => {
    await expect(modulesIn("a.zip", bytes, limits)).rejects.toThrow(words);
  });
});

describe("JSON", () => {
  const [a, b] = [always("a"), always("b")];
  test.each([
    ["a list", [a, b], ["a", "b"]],
    ["nested lists", [[a], [b]], ["a", "b"]],
    ["items", { items: [a] }, ["a"]],
    ["an answer of OSV's API", { vulns: [a, { id: "A-2" }] }, ["a"]],
    ["a withdrawn advisory", [a, { ...b, withdrawn: "2027-01-01T00:00:00Z", id: 1 }], ["a"]],
    ["a field that is null", advisoryFor("a", [{ introduced: "0", fixed: null }]), ["a"]],
  ])("with %s reads as it does in YAML", async (_, value, modules) => {
    const text = JSON.stringify(value);
    const read = (text) => modulesIn("a.json", Buffer.from(text));
    expect([await read(text), await read(`# YAML\n${text}`)]).toEqual([modules, modules]);
  });

  test.each([
    ["plain text", '"a"', "plain text"],
    ["a fault", JSON.stringify(always("a "), null, 2), "a.json:8: affected[0].package.name"],
    ["too many bytes", JSON.stringify(a).padEnd(advisoryLimits.fileBytes + 1), "larger than the limit of 8 MiB"],
  ])("with %s is refused", async (_, text, words) => {
    await expect(modulesIn("a.json", Buffer.from(text))).rejects.toThrow(words);
  });
});

test("an advisory about several modules gives each only its own entries", () => {
  const affected = ["a", "b", "a"].flatMap((name) => always(name).affected);
  const advisories = new Advisories([{ id: "A-1", affected }]);
  expect(["a", "b", "c"].map((name) => advisories.about("Go", name).length)).toEqual([2, 1, 0]);
  expect(["Go", "crates.io"].map((it) => advisories.covers(it))).toEqual([true, false]);
});
