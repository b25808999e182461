import { spawnSync } from "node:child_process";
import { example } from "../../infra/local/demo/example.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { corpusPath } from "../support/corpus.ts";
import { Scratch } from "../support/scratch.ts";
import { growth } from "./check-growth.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const rounds = 40;
/** Node reads these certificates as it starts, which would slow the floor and flatter the ratio. */
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
const check = (manifest, allowlist?) => [
  commandFile,
  "check",
  manifest,
  ...(allowlist ? ["--allowlist", allowlist] : []),
];

export async function run() {
  const scratch = new Scratch();
  await startUp(scratch).finally(() => scratch.remove());
  await growth(env);
}

/** The other offline commands, on an allowlist that a manifest widens. */
function othersOn(name, manifest, allowlist, scratch) {
  const update = [commandFile, "generate", manifest, "--update", allowlist, "--allow-wider"];
  const widened = scratch.write(`${name}.yaml`, spawnSync(process.execPath, update).stdout);
  return [
    { label: `diff: ${name}, wider`, args: [commandFile, "diff", allowlist, widened], status: 1 },
    { label: `verify: ${name}`, args: [commandFile, "verify", allowlist], status: 0 },
    { label: `generate: ${name}`, args: [commandFile, "generate", manifest], status: 0 },
    { label: `generate --update: ${name}`, args: update, status: 0 },
  ];
}

/** Whole runs of each command, taken in turn with runs of an empty Node. */
async function startUp(scratch) {
  const cases = [
    { label: "node -e 0", args: ["-e", "0"], status: 0 },
    { label: "check: the example, admitted", args: check(example.daemonSet, example.allowlist), status: 0 },
    ...othersOn("the example", example.greedyDaemonSet, example.allowlist, scratch),
  ];
  if (process.env.HALLPASS_CORPUS) {
    const datadog = ["pairs/datadog-agent-2025-07-npm.workload.yaml", "allowlists/datadog-agent-v1.0.1-e2e.yaml"].map(
      corpusPath,
    );
    cases.push(
      {
        label: "check: Datadog's agent (49 KiB) against its allowlist",
        args: check(datadog[0], datadog[1]),
        status: 1,
      },
      ...othersOn("Datadog's", datadog[0], datadog[1], scratch),
      { label: "check: Calico (305 KiB)", args: check(corpusPath("workloads/calico.yaml")), status: 1 },
    );
  }

  const samples = cases.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [at, { label, args, status }] of cases.entries()) {
      samples[at].push(
        await timed(() => {
          if (spawnSync(process.execPath, args, { stdio: "ignore", env }).status !== status)
            throw new Error(`${label} went wrong`);
        }),
      );
    }
  }

  const medians = samples.map((times) => percentile(times, 50));
  printRow(`median of ${rounds}`, "ms", "ratio");
  for (const [at, { label }] of cases.entries())
    printRow(label, medians[at].toFixed(0), (medians[at] / medians[0]).toFixed(1));
  judge("at most 6 times node -e 0", Math.max(...medians) <= 6 * medians[0]);
}
