import { copyFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runToEnd } from "../../infra/local/run.ts";
import { Scratch } from "../support/scratch.ts";

const imports = {
  "schemas/up.ts": 'import "../rules/a.ts";',
  "rules/a/types.ts": 'import type { A } from "../../clients/a.ts";',
  "rules/io.ts": 'import "node:fs";',
  "clients/rules.ts": 'export * from "../rules/a.ts";',
  "clients/nats/rules.ts": 'import "../../rules/a.ts";',
  "functions/agents.ts": 'await import("../agents/a.ts");',
  "functions/bus.ts": 'import "nats";',
  "agents/cluster/functions.ts": 'import "../../functions/a.ts";',
  "agents/cluster/sibling.ts": 'import "../node/a.ts";',
  "agents/node/deep/sibling.ts": 'import "../../cluster/a.ts";',
  "infra/commands.ts": 'import "../cli/a.ts";',
  "cli/support.ts": 'import "../test/a.ts";',
};

test("the import check refuses each wrong direction, and no right one", async () => {
  const scratch = new Scratch();
  onTestFinished(() => scratch.remove());
  copyFileSync("biome.json", scratch.path("biome.json"));
  for (const [file, text] of Object.entries(imports)) scratch.write(file, text);
  scratch.write("functions/fine.ts", 'import "../rules/a.ts"; import "../clients/nats/a.ts";');

  const args = ["lint", "--only=style/noRestrictedImports", "--vcs-enabled=false", "--reporter=github", "."];
  const { stdout, status } = await runToEnd(resolve("node_modules/.bin/biome"), args, { cwd: scratch.root });

  const refused = [...stdout.matchAll(/file=([^,]+)/g)].map(([, file]) => file.replace(`${scratch.root}/`, ""));
  expect([status, refused.sort()]).toEqual([1, Object.keys(imports).sort()]);
});
