import { chmodSync, copyFileSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { installedProgram } from "../../infra/programs/programs.ts";
import { readBuild } from "../../rules/binaries/read-build.ts";
import { build as buildSchema } from "../../schemas/images/build.ts";
import { KiB, MiB } from "../../schemas/limits.ts";
import { advisoryFor, cycloneDxErrors } from "../support/advisories.ts";
import { seeded } from "../support/arbitrary-pods.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { buildInBytes, elfWith } from "../support/elf.ts";
import { buildGoProgram, go, realBinaries } from "../support/go.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";

/** What `go version -m` says, in the shape of `inspect`. */
async function goSays(file: string) {
  const [first, ...lines] = (await outputOf(go(["version", "-m", file]))).split("\n");
  const said = { goVersion: first.slice(file.length + 2), program: null, module: null, dependencies: [] };
  for (const [, word, path, version] of lines.map((line) => line.split("\t"))) {
    const last = said.dependencies.at(-1);
    if (word === "path") said.program = path;
    if (word === "mod") Object.assign(said, { module: path, moduleVersion: version });
    if (word === "dep") said.dependencies.push({ path, version });
    if (word === "=>") Object.assign(last, version.startsWith("v") ? { path, version } : { version: null });
  }
  return said;
}

describeWith(["go", ...realBinaries.plain, ...realBinaries.damaged, "nats-server"], "inspect, on real programs", () => {
  const scratch = new Scratch();
  const inspect = async (file) => (await hallpass(["inspect", file, "-o", "json"])).json()[0];
  let own;
  beforeAll(async () => {
    own = await buildGoProgram(scratch.path("own"), "example.com/own");
  });
  afterAll(() => scratch.remove());

  test.each(realBinaries.plain)("agrees with go version -m on %s", async (name) => {
    const said = await goSays(installedProgram(name));
    expect([said.dependencies.length > 10, await inspect(installedProgram(name))]).toMatchObject([true, said]);
  });

  test.each(realBinaries.damaged)("reads %s as Go does once its headers are mended", async (name) => {
    const bytes = readFileSync(installedProgram(name));
    const { cost } = await buildInBytes(bytes);
    // Go takes an empty segment at address 0 to hold every address.
    for (let row = 64; row < 64 + 56 * bytes.readUInt16LE(56); row += 56)
      if (bytes.readBigUInt64LE(row + 32) === 0n) bytes[row + 16] = 1;
    const mended = scratch.write("mended", bytes);
    chmodSync(mended, 0o755);
    const said = await goSays(mended);
    expect([said.dependencies.length > 5, cost.bytes < 100 * KiB, await inspect(installedProgram(name))]).toMatchObject(
      [true, true, said],
    );
  });

  test.each(["amd64", "mips"])(
    "reads replacements for %s, with or without sections, and tells no flag or folder",
    async (GOARCH) => {
      const program = await buildGoProgram(scratch.path(GOARCH), "example.com/own", { GOARCH });
      const result = await inspect(program);
      expect(result).toMatchObject({ ...(await goSays(program)), settings: { GOARCH } });
      expect(result.dependencies).toEqual([
        { path: "example.org/fork", version: "v1.1.0", replaces: "example.org/forked" },
        { path: "example.org/local", version: null },
        { path: "golang.org/x/net", version: "v0.17.0" },
      ]);
      expect(JSON.stringify(result)).not.toMatch(/hunter2|private-folder/);
      const stripped = readFileSync(program).fill(0, ...(GOARCH === "mips" ? [48, 52] : [60, 64]));
      expect((await buildInBytes(stripped)).build.dependencies).toEqual(result.dependencies);
    },
  );

  test("survives mutations of a real program in the old format, wherever it reads", async () => {
    const bytes = readFileSync(installedProgram("etcd"));
    const places = [];
    await readBuild({
      size: bytes.length,
      read: async (offset, length) => places.push([offset, length]) && bytes.subarray(offset, offset + length),
    });
    const edit = fc.tuple(fc.constantFrom(...places), fc.oneof(fc.nat(63), fc.nat()), fc.nat(255));
    const property = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 8 }), async (edits) => {
      const undo = edits
        .map(([[offset, length], at, value]) => [offset + (at % length), value])
        .map(([at, value]) => [at, bytes[at], bytes.writeUInt8(value, at)]);
      const { build, cost } = await buildInBytes(bytes);
      for (const [at, value] of undo.reverse()) bytes[at] = value;
      expect(cost.bytes).toBeLessThan(4 * MiB);
      if (typeof build === "object") buildSchema.parse(build);
    });
    await fc.assert(property, { ...seeded, numRuns: 2000 });
  });

  test("reads a folder and standard input, and goes on past a damaged file", async () => {
    const bad = scratch.write("mixed/bad", elfWith({ ".go.buildinfo": Buffer.alloc(64) }));
    scratch.write("mixed/notes.txt", "a");
    copyFileSync(own, scratch.path("mixed/good"));
    const { status, stdout, stderr } = await hallpass(
      ["inspect", dirname(bad), "-", "--module", "golang.org/x/net", "--below", "0.23"],
      { input: readFileSync(own) },
    );
    expect([status, stderr]).toEqual([2, expect.stringContaining(`${bad}: its build information is damaged`)]);
    expect(stdout).toMatch(
      /^\S+good: example.com.own .devel., go1\S+\n {2}has golang.org.x.net v0.17.0\nstandard input: .*\n {2}has/,
    );
  });

  test("a program that is cut short is damaged, and not taken for one in another language", async () => {
    const bytes = readFileSync(own);
    const { build } = await buildInBytes(bytes.subarray(0, bytes.length >> 2));
    expect(build).toContain("cut short");
  });

  const always = (name, ecosystem?) => advisoryFor(name, [{ introduced: "0" }], {}, ecosystem);
  test.each([
    ["an answer of OSV's API", "a.json", { vulns: [always("stdlib")] }, 1, ""],
    ["no affected packages", "a.json", { id: "A-2", summary: "None yet" }, 0, ""],
    ["an empty index", "a.json", [], 0, ""],
    ["an empty file", "a.json", undefined, 2, "the file is empty"],
    ["a compressed file", "a.json.gz", {}, 2, "is compressed"],
    ["a misspelt ecosystem", "a.json", always("stdlib", "go"), 2, "Write Go"],
    ["an ecosystem in wide letters, with a stop", "a.json", always("stdlib", "Ｇｏ."), 2, "Write Go"],
    ["a name with a space", "a.json", always("stdlib "), 2, "package.name"],
  ])("advisories with %s", async (label, name, content, status, words) => {
    scratch.write(`${label}/${name}`, JSON.stringify(content) ?? "");
    const folder = dirname(scratch.write(`${label}/other.json`, JSON.stringify(always("other"))));
    expect(await hallpass(["inspect", own, "--advisories", folder])).toMatchObject({
      status,
      stderr: expect.stringContaining(words),
    });
  });

  test("exits 1 for an advisory, in valid CycloneDX, and 2 for one that it cannot read", async () => {
    const folder = dirname(
      scratch.write(
        "osv/A-1.json",
        `\ufeff${JSON.stringify(advisoryFor("golang.org/x/net", [{ introduced: "0" }, { fixed: "0.23.0" }]), null, 2)}`,
      ),
    );
    scratch.write("osv/index/vulns.json", '[{"id": "A-1", "modified": "2027-01-01T00:00:00Z"}]');
    const run = await hallpass([
      "inspect",
      own,
      installedProgram("nats-server"),
      "/bin/sh",
      "--advisories",
      folder,
      "-o",
      "cyclonedx",
    ]);
    expect([run.status, cycloneDxErrors(run.json()), run.json().vulnerabilities[0].affects[0].ref]).toEqual([
      1,
      null,
      "pkg:golang/golang.org/x/net@v0.17.0",
    ]);
    expect(run.json().compositions[0].dependencies).toContain("build-3");

    const bad = scratch.write("osv/A-2.json", JSON.stringify(advisoryFor("a", [{ introducd: "0" }])));
    expect(await hallpass(["inspect", own, "--advisories", folder])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(`${bad}:1: affected[0].ranges[0].events[0]`),
    });
    expect((await hallpass(["inspect", own, "--advisories", dirname(own)])).stderr).toContain(
      "no OSV advisory was found",
    );
  });
});
