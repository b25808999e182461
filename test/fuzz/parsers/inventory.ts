import { deflateSync, gunzipSync, gzipSync } from "node:zlib";
import semver from "semver";
import { decodeIndex, encodeIndex } from "../../../cli/inventory/advisory-cache.ts";
import { unpackAdvisories } from "../../../functions/advisories/unpack.ts";
import { Advisories, indexAdvisory } from "../../../rules/advisories/advisories.ts";
import { packCopy, unpackCopy } from "../../../rules/advisories/copy.ts";
import { matchAdvisories } from "../../../rules/advisories/match.ts";
import { advisoriesIn } from "../../../rules/advisories/read.ts";
import { readGoModules } from "../../../rules/binaries/go-modules.ts";
import { orderable } from "../../../rules/binaries/versions.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { advisoryFor, functionsNamed, goBuild } from "../../support/advisories.ts";
import { buildInBytes, elfWith, functionsInBytes, goTableWith } from "../../support/elf.ts";
import { zipOf } from "../../support/zip.ts";
import { asBytes, type Parser } from "./parser.ts";

function goSection(modules: string): Buffer {
  const text = (it: Buffer) => Buffer.concat([Buffer.of(it.length | 0x80, it.length >> 7), it]);
  const marked = Buffer.concat([Buffer.alloc(16, 1), Buffer.from(modules), Buffer.alloc(16, 1)]);
  return Buffer.concat([
    Buffer.from("\xff Go buildinf:\x08\x02", "latin1"),
    Buffer.alloc(16),
    text(Buffer.from("go1.22.0")),
    text(marked),
  ]);
}

const modules =
  "path\ta.com/b\nmod\ta.com/b\t(devel)\t\ndep\tc.com/d\tv1.0.0\th1:x\n=>\t../d\t(devel)\t\nbuild\tGOARCH=amd64\nbuild\t-ldflags=\"-s -X 'main.version=1.2.3-rc.1'\"\n";
const crates = {
  packages: [
    { name: "a", version: "1.0.0", source: "local", root: true, dependencies: [1] },
    { name: "b", version: "0.2.0", source: "crates.io" },
  ],
};
const osv = advisoryFor("c.com/d", [{ introduced: "0" }, { fixed: "1.2.0" }], {
  ecosystem_specific: {
    imports: [{ path: "c.com/d", symbols: ["T.M"], goos: ["linux"] }],
    custom_ranges: [{ type: "ECOSYSTEM", events: [{ introduced: "1.3.0" }] }],
    affects: { os: ["linux"] },
  },
  database_specific: { informational: null },
});
const names = ["runtime.main", "c.com/d.(*T[go.shape.int]).M-fm", "main.main.(*T).Maker.func1"];
const invalid = (problems) => new HallpassError("invalid", JSON.stringify(problems));

export const inventory: Record<string, Parser> = {
  "an executable": {
    seeds: [elfWith({ ".go.buildinfo": goSection(modules) }), elfWith({ ".dep-v0": deflateSync(asBytes(crates)) })],
    parse: (bytes) => buildInBytes(bytes),
  },
  "Go's table of functions": {
    seeds: [elfWith({ ".gopclntab": goTableWith(names, ["/go/pkg/mod/c.com/!d@v1.0.0/a.go"]) })],
    parse: (bytes) => functionsInBytes(bytes),
  },
  "Go's list of modules": { seeds: [modules], parse: (bytes) => readGoModules(String(bytes)) },
  "cargo-auditable's list": {
    seeds: [crates],
    parse: (value) => buildInBytes(elfWith({ ".dep-v0": deflateSync(asBytes(value)) })),
  },
  "an advisory": {
    seeds: [osv],
    parse: (value) =>
      matchAdvisories(
        { build: goBuild("a", { "c.com/d": "v1.0.0" }), functions: functionsNamed(names) },
        new Advisories(advisoriesIn(asBytes(value), invalid)),
      ),
  },
  "a zip of advisories": {
    seeds: [zipOf({ "ID/A-1.json": osv, "index/db.json": {} })],
    parse: (bytes) => unpackAdvisories("all.zip", bytes),
  },
  "an index of advisories": {
    seeds: [encodeIndex(new Map([["a.json", { version: "1", advisories: [indexAdvisory(osv)] }]]))],
    parse: (bytes) => decodeIndex(bytes),
  },
  "the pipeline's copy of an export": {
    seeds: [gunzipSync(Buffer.from(packCopy([indexAdvisory(osv)], "earlier")[0], "base64"))],
    parse: (bytes) => new Advisories(unpackCopy([gzipSync(bytes).toString("base64")], "later")),
  },
  "a version": {
    seeds: ["v1.2.3-0.20240101-abc+incompatible", "go1.21.5 X:boringcrypto", "go1.22rc1"],
    parse: (bytes) => semver.compare(orderable(String(bytes)) ?? "1.0.0", "1.0.0"),
  },
};
