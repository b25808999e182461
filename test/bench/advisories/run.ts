import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { findProgram } from "../../../infra/programs/programs.ts";
import { goLayout, osvLayout, syntheticAdvisories, writeDatabase } from "../../support/advisory-database.ts";
import { Scratch } from "../../support/scratch.ts";
import { zipOf } from "../../support/zip.ts";
import { judge, percentile, printRow, timed } from "../figures.ts";
import { compareWithGovulncheck } from "./govulncheck.ts";

const rounds = 5;
const targetMs = 1000;

/** The least that a first run must do: read and parse each file. And a second: see that none has changed. */
const overFiles = (action: string) => `const fs = require("fs"), folder = process.argv[1];
  for (const name of fs.readdirSync(folder, { recursive: true })) if (name.endsWith(".json")) ${action};`;
const floors = {
  first: overFiles('JSON.parse(fs.readFileSync(folder + "/" + name, "utf8"))'),
  second: overFiles('fs.statSync(folder + "/" + name)'),
};

export async function run() {
  const scratch = new Scratch();
  try {
    await compare(scratch);
    await compareWithGovulncheck(scratch);
  } finally {
    scratch.remove();
  }
}

function databasesIn(scratch: Scratch) {
  const inFolder = (label: string, name: string, files) => {
    const folder = writeDatabase(scratch.path(name), files);
    const megabytes = Object.values(files).reduce((total, text) => total + text.length, 0) / 1e6;
    return { label: `${label} (${megabytes.toFixed(0)} MB)`, place: folder, folder };
  };
  const exported = osvLayout(syntheticAdvisories(10_000, 0.25));
  const osv = inFolder("OSV's layout, 10,000 files", "osv", exported);
  return [
    inFolder("Go's layout, 5,000 files", "go", goLayout(syntheticAdvisories(5000))),
    osv,
    { label: "The same in a zip", place: scratch.write("all.zip", zipOf(exported)), folder: osv.folder },
    inFolder("OSV's layout, 30,000 files", "large", osvLayout(syntheticAdvisories(30_000, 0.25))),
  ];
}

/** Whole runs of `hallpass inspect` on a real Go program, taken in turn with their floors. */
async function compare(scratch: Scratch) {
  const [databases, cache] = [databasesIn(scratch), scratch.path("cache")];
  const program = await findProgram("nats-server", { progress: console.error });
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, HALLPASS_CACHE: cache };
  const node = (status: number, ...args: string[]) => {
    const result = spawnSync(process.execPath, args, { env, encoding: "utf8" });
    if (result.status !== status) throw new Error(`Status ${result.status}: ${result.stderr}`);
    return result.stdout;
  };
  // A file is indexed only once its timestamp has passed.
  await setTimeout(2100);

  printRow("ms", "first", "floor", "ratio", "second", "floor", "ratio");
  const seconds = [];
  for (const { label, place, folder } of databases) {
    const answers = new Set<string>();
    const inspect = () => answers.add(node(3, commandFile, "inspect", program, "--advisories", place));
    const steps = [
      inspect,
      () => node(0, "-e", floors.first, folder),
      inspect,
      () => node(0, "-e", floors.second, folder),
    ];
    const samples = steps.map(() => []);
    for (let round = 0; round < rounds; round++) {
      rmSync(cache, { recursive: true, force: true });
      for (const [at, step] of steps.entries()) samples[at].push(await timed(step));
    }
    if (answers.size > 1) throw new Error(`${label}: a second run gave another answer`);
    const [first, firstFloor, second, secondFloor] = samples.map((times) => percentile(times, 50));
    const cells = (ms: number, floor: number) => [ms.toFixed(0), floor.toFixed(0), (ms / floor).toFixed(1)];
    printRow(label, ...cells(first, firstFloor), ...cells(second, secondFloor));
    seconds.push(second);
  }
  judge(`a second run in under ${targetMs} ms`, Math.max(...seconds) < targetMs);
}
