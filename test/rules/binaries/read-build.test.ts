import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonBytes } from "../../../rules/collections/lists.ts";
import { build as buildSchema, maxBuildBytes } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { seeded } from "../../support/arbitrary-pods.ts";
import { buildInBytes, elfWith } from "../../support/elf.ts";

const crates = (packages) => elfWith({ ".dep-v0": deflateSync(JSON.stringify({ packages })) });
const buildIn = async (bytes) => (await buildInBytes(bytes)).build;

function goWith(text: string, version = "go1.26.0-X:nodwarf5", sections = {}) {
  const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);
  const [header, marker] = [Buffer.alloc(32), Buffer.alloc(16, 0xf9)];
  header.write("\xff Go buildinf:\x08\x02", "latin1");
  const strings = [Buffer.from(version), Buffer.concat([marker, Buffer.from(text), marker])];
  return elfWith({
    ...sections,
    ".go.buildinfo": Buffer.concat([header, ...strings.flatMap((it) => [Buffer.from(varint(it.length)), it])]),
  });
}

test("a Rust program lists the crates that are in it", async () => {
  const packages = [
    { name: "cc", version: "1.0.0", kind: "build" },
    { name: "tool", version: "0.1.0", root: true, source: "local" },
    { name: "libc", version: "0.2.1" },
  ];
  expect(await buildIn(crates(packages))).toEqual({
    kind: "rust",
    module: { path: "tool", version: "0.1.0", unpublished: true },
    dependencies: [{ path: "libc", version: "0.2.1" }],
    settings: { target_os: "linux" },
  });
});

test.each([
  [62, 0, { target_os: "linux", target_arch: "x86_64" }],
  [183, 3, { target_os: "linux", target_arch: "aarch64" }],
  [62, 9, { target_os: "freebsd", target_arch: "x86_64" }],
  // A 32-bit machine in a 64-bit file is none that Rust names.
  [40, 0, { target_os: "linux" }],
])("a Rust program for ELF's machine %i and system %i is for %j", async (machine, system, settings) => {
  const bytes = crates([]).fill(machine, 18, 19).fill(system, 7, 8);
  expect((await buildIn(bytes)).settings).toEqual(settings);
});

test.each([
  ["a bomb", elfWith({ ".dep-v0": deflateSync(`{"packages":[]}`.padEnd(8 * MiB + 1)) })],
  ["a small list of very many values", crates([{ name: "a", version: "1", dependencies: Array(200_000).fill(0) }])],
  ["a crate with a path for a name", crates([{ name: "/home/me", version: "1" }])],
  ["an empty Go section", elfWith({ ".go.buildinfo": Buffer.alloc(64) })],
  ["a Go file that is cut short", goWith("mod\ta\tv1\n").subarray(0, -20)],
  ["no Go version", goWith("", "\u001b[2J")],
])("%s is damaged", async (_, bytes) => {
  expect(await buildIn(bytes)).toContain("damaged");
});

test("what is no program, or tells nothing, has no build, and what UPX packed is said to be", async () => {
  const files = [
    Buffer.alloc(0),
    Buffer.from("#!/bin/sh\n".repeat(9)),
    elfWith({ ".text": Buffer.alloc(9) }),
    elfWith({ "": Buffer.from("UPX!") }),
  ];
  expect(await Promise.all(files.map(buildIn))).toMatchObject([
    undefined,
    undefined,
    undefined,
    { kind: "packed", incomplete: true },
  ]);
});

test("no local path or flag is told, and a program with no modules is not taken for a clean one", async () => {
  const lines = [
    "path\t_/home/me/tool",
    "build\t-ldflags=-X key=1",
    "build\tCGO_CFLAGS=-I/home/me",
    "build\tvcs.revision=/home/me",
    "build\tGOARCH=arm64",
  ];
  expect(await buildIn(goWith(`${lines.join("\n")}\n`))).toEqual({
    kind: "go",
    goVersion: "go1.26.0-X:nodwarf5",
    dependencies: [],
    incomplete: true,
    settings: { GOARCH: "arm64" },
  });
});

test.each([
  ["its module", goWith("mod\ta\tv1\n"), undefined],
  ["its module among its dependencies", goWith("dep\ta\t(devel)\n"), undefined],
  ["only dependencies", goWith("path\tcommand-line-arguments\ndep\tb\tv1\n"), true],
  ["crates too", goWith("mod\ta\tv1\n", "go1.26.0", { ".dep-v0": Buffer.alloc(9) }), true],
])("whether a Go program that lists %s may have more", async (_, bytes, incomplete) => {
  expect((await buildIn(bytes)).incomplete).toBe(incomplete);
});

test("a list that is too long for a report is cut, and says so", async () => {
  const build = await buildIn(
    goWith(Array.from({ length: 9000 }, (_, at) => `dep\texample.com/m${at}\tv1.0.0\n`).join("")),
  );
  expect([build.incomplete, build.dependencies.length > 2000, jsonBytes(build) <= maxBuildBytes]).toEqual([
    true,
    true,
    true,
  ]);
});

test.each([goWith("path\ta\nmod\ta\tv1\ndep\tb\tv1\n=>\tc\tv2\n"), crates([{ name: "a", version: "1" }])])(
  "mutations cannot crash it, or make it read much, even of a terabyte (%#)",
  async (original) => {
    const edit = fc.tuple(
      fc.nat(original.length - 1),
      fc.constantFrom(1, 2, 4, 8),
      fc.oneof(fc.constantFrom(0, 0x7f, 0xff), fc.nat(255)),
    );
    const property = fc.asyncProperty(
      fc.array(edit, { minLength: 1, maxLength: 6 }),
      fc.constantFrom(original.length, 2 ** 40),
      async (edits, size) => {
        const bytes = Buffer.from(original);
        for (const [at, length, value] of edits) bytes.fill(value, at, Math.min(at + length, bytes.length));
        const { build, cost } = await buildInBytes(bytes, size);
        expect([cost.reads <= 14, cost.bytes <= 4 * MiB]).toEqual([true, true]);
        if (typeof build === "object") buildSchema.parse(build);
      },
    );
    await fc.assert(property, { ...seeded, numRuns: 3000 });
  },
);
