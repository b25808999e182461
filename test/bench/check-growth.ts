import { spawnSync } from "node:child_process";
import { commandFile } from "../../infra/programs/package-root.ts";
import { inBatches } from "../../rules/collections/lists.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { crowds } from "../support/crowds.ts";
import { Scratch } from "../support/scratch.ts";
import { judge, printRow, timed } from "./figures.ts";

const [few, many] = [1000, 10_000];

/** Writes `count` allowlists, and as many pods: every other one is admitted, and the rest have no allowlist. */
export function writeCrowd(scratch: Scratch, crowd, count: number) {
  const numbers = [...Array(count).keys()];
  const text = (objects) => objects.map((it) => JSON.stringify(it)).join("\n---\n");
  for (const [at, batch] of inBatches(numbers, () => 1, uploadLimits.documents).entries())
    scratch.write(`${count}/allowlists/${at}.yaml`, text(batch.map(crowd.allowlist)));
  const pods = scratch.write(`${count}/pods.yaml`, text(numbers.map((at) => crowd.pod(at % 2 ? at : count + at))));
  return ["check", pods, "--allowlist", scratch.path(`${count}/allowlists`), "-o", "json"];
}

/** Whole runs of `check` on N pods and N allowlists that share an image. */
export async function growth(env: NodeJS.ProcessEnv) {
  printRow("N pods against N allowlists, ms", `N=${few}`, `N=${many}`, "ratio");
  const ratios = [];
  for (const [label, crowd] of Object.entries(crowds)) {
    const scratch = new Scratch();
    try {
      const times = [];
      for (const count of [few, many]) {
        const args = [commandFile, ...writeCrowd(scratch, crowd, count)];
        let output: Buffer;
        times.push(await timed(() => (output = spawnSync(process.execPath, args, { env, maxBuffer: 2 ** 28 }).stdout)));
        if (JSON.parse(String(output)).filter(({ allowed }) => allowed).length !== count / 2)
          throw new Error(`${label} went wrong`);
      }
      ratios.push(times[1] / times[0]);
      printRow(label, ...times.map((ms) => ms.toFixed(0)), ratios.at(-1).toFixed(1));
    } finally {
      scratch.remove();
    }
  }
  judge("ten times the input takes at most 12 times as long", Math.max(...ratios) <= 12);
}
