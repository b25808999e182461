import { readFleetConfig } from "../../../cli/fleet/connect.ts";
import { withSigning } from "../../../cli/fleet/signing.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { earlierVersionOf, publishStep, type StepClients } from "../../../functions/rollouts/change.ts";
import { hashOf } from "../../../rules/catalog/candidates.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { halted, undone } from "../../../rules/catalog/steps.ts";
import { hallpass, outputOf } from "../../support/command.ts";
import { allowlist, yaml } from "../../support/objects.ts";
import { judge, percentile, printRow } from "../figures.ts";
import type { SimulatedClusters } from "./clusters.ts";

/** The source with waves, which is also its bucket's name. */
export const staged = "staged";

export const firstWave = ["canary"];

const file = { source: staged, path: "staged.yaml" };
const actions = { halt: "halted", undo: "undone", promote: "promoted" };
const rounds = 20;

/** In each round a new version reaches the first wave, is halted, and is undone. `uploadMs` is the reference. */
export async function rollouts(workspace, clusters: SimulatedClusters, bucket, uploadMs: number) {
  const dir = workspace.folder.root;
  // That variable slows every start of Node.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  let versions = 0;
  async function upload() {
    const text = yaml(allowlist({ name: staged, entry: { args: [String(++versions)] } }));
    const hash = sha256(text);
    const isCandidate = ({ candidates }) => hashOf(candidates?.at(-1).content) === hash;
    await clusters.timeArrival(file, isCandidate, () => bucket.put(file.path, text));
  }
  // The step before is always of another kind, so an entry that names this one is new.
  const timeStep = (verb: string, take: () => Promise<unknown>) =>
    clusters.timeArrival(file, ({ step }) => step?.action === actions[verb], take);
  const byCommand = (verb: string, ...options: string[]) =>
    outputOf(hallpass(["rollout", verb, `s3://${staged}/${file.path}`, "--dir", dir, ...options], { env }));

  await clusters.follow("minio", staged);
  await upload();
  await timeStep("promote", () => byCommand("promote", "--full", "--force"));
  const samples = { step: { halt: [], undo: [] }, command: { halt: [], undo: [] } };
  await withSigning(await readFleetConfig({ dir }), "The benchmark", async (clients) => {
    const ways = { step: (verb: string) => byStep(verb, clients), command: byCommand };
    for (let round = 0; round < rounds; round++) {
      for (const [way, take] of Object.entries(ways)) {
        await upload();
        for (const verb of ["halt", "undo"]) {
          await systemClock.sleep(300);
          samples[way][verb].push(await timeStep(verb, () => take(verb)));
        }
      }
    }
  });
  await clusters.follow("minio");

  const rows = Object.entries(samples).flatMap(([way, byVerb]) =>
    Object.entries(byVerb).map(([verb, all]) => ({
      name: `${verb}, from the ${way}`,
      all,
      median: percentile(all, 50),
    })),
  );
  printRow("To every cluster, in a source with waves, ms", "median", "worst", "upload", "ratio");
  for (const { name, all, median } of rows)
    printRow(
      name,
      ...[median, percentile(all, 100), uploadMs].map((ms) => ms.toFixed(0)),
      (median / uploadMs).toFixed(1),
    );
  for (const { name, median } of rows) judge(`${name}, within twice an upload's time`, median <= 2 * uploadMs);
}

/** What the command does once it has connected. */
async function byStep(verb: string, clients: StepClients) {
  const author = { by: "the benchmark", reason: "", at: clients.now() };
  const decide = async (entry) =>
    verb === "halt"
      ? halted(entry, author)
      : undone(entry, { earlier: await earlierVersionOf(entry, clients), firstWave }, author);
  const result = await publishStep(file, decide, clients);
  if (typeof result === "string") throw new Error(`Could not ${verb}, since ${result}.`);
}
