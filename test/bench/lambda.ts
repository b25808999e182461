import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { noMetadataServerEnv } from "../../infra/local/services/pipeline.ts";
import { findProgram } from "../../infra/programs/programs.ts";
import { synthesize } from "../support/aws.ts";
import { hallpass } from "../support/command.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const rounds = 15;

/** How long each bundle that `cdk synth` makes takes to load on Node 24, in turn with an empty run of it. */
export async function run() {
  const workspace = testWorkspace();
  try {
    const node = await findProgram("node-24", { progress: console.error });
    await hallpass(["init", "--dir", workspace.folder.path("fleet"), "--nats-url", "tls://nats.example.com"]);
    const { lambdas } = await synthesize(workspace, workspace.folder.path("fleet/hallpass.yaml"));
    const cases = [
      ["node -e 0", "0"],
      ...lambdas.map(({ FunctionName, folder }) => [FunctionName, `import("${pathToFileURL(folder)}/index.mjs")`]),
    ];
    const env = { ...noMetadataServerEnv, TMPDIR: workspace.folder.root };
    const samples = cases.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [at, [, code]] of cases.entries())
        samples[at].push(await timed(() => execFileSync(node, ["-e", code], { env })));
    }

    const medians = samples.map((times) => percentile(times, 50));
    printRow(`median of ${rounds}`, "ms", "ratio");
    for (const [at, [label]] of cases.entries())
      printRow(label, medians[at].toFixed(0), (medians[at] / medians[0]).toFixed(1));
    judge("at most 10 times node -e 0", Math.max(...medians) <= 10 * medians[0]);
  } finally {
    await workspace.close();
  }
}
