import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { importErrors, layers, mayImport } from "./imports.ts";

test("the source's imports go one way", () => {
  const folders = new Set(Object.keys(mayImport).map((folder) => folder.split("/")[0]));
  const files = [...folders]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((file) => /\.[cm]?[jt]sx?$/.test(file));

  expect(importErrors(Object.fromEntries(files.map((file) => [file, readFileSync(file, "utf8")])))).toEqual([]);
});

test("each folder that has a layer exists", () => {
  const folders = Object.values(layers).flat();

  expect(folders.filter((it) => !existsSync(`rules/${it}`))).toEqual([]);
});

test.for([
  ["schemas/a.ts", 'import "../rules/text/b.ts";', "schemas/ may not"],
  ["rules/text/a.ts", 'import type { B } from "../../clients/b.ts";', "rules/ may not"],
  ["clients/a.ts", 'export * from "../rules/text/b.ts";', "clients/ may not"],
  ["clients/nats/a.ts", 'import {\n  b,\n} from "../../rules/text/b.ts";', "clients/ may not"],
  ["functions/a.ts", 'await import(\n  "../agents/node/b.ts"\n);', "functions/ may not"],
  ["agents/cluster/a.ts", 'type B = import("../../functions/b.ts").B;', "agents/cluster/ may not"],
  ["agents/cluster/a.ts", 'import "../node/b.ts";', "agents/cluster/ may not"],
  ["agents/node/deep/a.ts", 'import "../../cluster/b.ts";', "agents/node/ may not"],
  ["infra/a.js", 'await tsImport("../cli/b.ts", import.meta.url);', "infra/ may not"],
  ["cli/a.ts", 'import "../test/b.ts";', "cli/ may not"],
  ["agents/a.ts", "", "no folder of the table"],
  ["functions/a.ts", 'import "nats";', "the NATS library"],
  ["clients/a.ts", 'import "nats/lib/b.js";', "the NATS library"],
  ["rules/text/a.ts", 'import "node:fs";', "no I/O"],
  ["rules/text/a.ts", 'import "fs/promises";', "no I/O"],
  ["schemas/a.ts", 'import "node:zlib";', "no I/O"],
  ["rules/workload/a.ts", 'import type { B } from "../allowlist/b.ts";', "a higher layer"],
  ["rules/new/a.ts", 'import "../text/b.ts";', "no folder that has a layer"],
  ["rules/a.ts", "", "no folder that has a layer"],
])("it refuses %s with %j", ([file, text, reason]) => {
  expect(importErrors({ [file]: text })).toEqual([expect.stringContaining(reason)]);
});

test("it refuses a cycle of files, even through a type or a dynamic import", () => {
  const errors = importErrors({
    "cli/a.ts": 'import { b } from "./b.ts";',
    "cli/b.ts": 'import type { C } from "./c.ts";',
    "cli/c.ts": 'await import("./a.ts");',
  });

  expect(errors).toEqual(["import cycle: cli/a.ts -> cli/b.ts -> cli/c.ts -> cli/a.ts"]);
});

test("it refuses a cycle of folders within a layer, where no files form one", () => {
  const errors = importErrors({
    "rules/text/deep/a.ts": 'import "../../documents/b.ts";',
    "rules/documents/c.ts": 'import "../text/d.ts";',
  });

  expect(errors).toEqual(["import cycle: rules/text/ -> rules/documents/ -> rules/text/"]);
});

test("it accepts each right direction", () => {
  const errors = importErrors({
    "rules/sync/a.ts": 'import "../events/b.ts"; import "../text/b.ts"; import "node:zlib"; import "zod";',
    "rules/events/b.ts": 'import "../text/b.ts"; import "../../schemas/b.ts";',
    "clients/nats/a.ts": 'import "nats"; import "node:fs";',
    "functions/a.ts": 'import "../rules/sync/a.ts"; import "../clients/nats/a.ts";',
    "cli/a.ts": 'import "../agents/node/b.ts"; import "../infra/b.ts";',
  });

  expect(errors).toEqual([]);
});
