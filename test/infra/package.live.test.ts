import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { expect, onTestFinished, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { configTemplate } from "../../infra/operator/config-template.ts";
import { packageRoot } from "../../infra/programs/package-root.ts";
import { fileEvents } from "../../rules/events/file-events.ts";
import { documentsIn, now } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";
import { entry } from "../support/signing.ts";

test("a TypeScript program that imports the package gets each event's own type", () => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  scratch.write("package.json", '{"type": "module"}');
  mkdirSync(scratch.path("node_modules"));
  symlinkSync(packageRoot, scratch.path("node_modules/hallpass"));
  scratch.write(
    "main.ts",
    `import { subscribe } from "hallpass";
    for await (const { data } of await subscribe({ url: "", types: ["denied"] })) {
      const name: string = data.workload.name;
      const wrong: number = data.cluster;
    }`,
  );
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--pretty", "false"];
  const { stdout } = spawnSync(join(packageRoot, "node_modules/.bin/tsc"), ["main.ts", ...flags], {
    cwd: scratch.root,
    encoding: "utf8",
  });
  expect(stdout.trim()).toMatch(/^main.ts\(4,\d+\): error TS2322: Type 'string' is not assignable to type 'number'.$/);
});

test.each([
  { run: "exec --no -- hallpass", isBuilt: true, builds: false },
  { run: "exec --no -- hallpass", isBuilt: false, builds: true },
  { run: "install --no-audit", isBuilt: true, builds: true },
])("in a checkout, npm $run with a built command ($isBuilt) builds it: $builds", ({ run, isBuilt, builds }) => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  const { name, version, bin, scripts } = JSON.parse(readFileSync("package.json", "utf8"));
  const build = "touch built && mkdir -p dist && cp command dist/hallpass.cjs";
  scratch.write("package.json", JSON.stringify({ name, version, bin, scripts: { prepare: scripts.prepare, build } }));
  for (const file of isBuilt ? ["command", bin.hallpass] : ["command"]) scratch.write(file, "#!/bin/sh\n");
  const { status } = spawnSync("npm", ["--offline", "--cache", scratch.path("cache"), ...run.split(" ")], {
    cwd: scratch.root,
  });
  expect([status, existsSync(scratch.path("built"))]).toEqual([0, builds]);
});

test.each([
  ["workload-allowlist", documentsIn(readFileSync(example.allowlist))[0]],
  ["allowlist-synchronizer", documentsIn(readFileSync(example.synchronizer))[0]],
  [
    "pipeline-config",
    documentsIn(configTemplate({ natsUrl: "x", source: { name: "a", folder: "a" } }).replace(/^( *)#~ /gm, "$1"))[0],
  ],
  ["agent-config", { version: 1, cluster: "a", rootKey: "r" }],
  ["event", JSON.parse(String(fileEvents(entry({ names: ["a"] }), now)[0].data))],
])("the shipped JSON Schema %s takes a good value, and not a bad one", (name, value) => {
  const isValid = new Ajv({ validateFormats: false }).compile(
    JSON.parse(readFileSync(`dist/schemas/${name}.json`, "utf8")),
  );
  const [firstField] = Object.keys(value);
  expect([isValid(value), isValid({ ...value, [firstField]: [] })]).toEqual([true, false]);
});
