import { cpSync } from "node:fs";
import { unique } from "../../rules/text/order.ts";
import { faultsInTurn, runFaults } from "../support/faults/run.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, printRow } from "./figures.ts";
import { mishaps } from "./mishaps.ts";

// By default there is a round for each process, so that each has its long pause. With 0 there are only the mishaps.
const [seed, count] = [Number(process.env.HALLPASS_SEED ?? 1), Number(process.env.HALLPASS_FAULTS ?? 253)];

export async function run() {
  if (count > 0) await killsAndPauses();
  await mishaps();
}

async function killsAndPauses() {
  const workspace = { ...testWorkspace(), progress: console.error };
  try {
    const result = await runFaults(
      workspace,
      ({ targets }) => faultsInTurn(Object.keys(targets), count, seed),
      seed,
      120_000,
    );
    const { faults, violations, differences, lost, convergenceMs, calmMs, counts } = result;
    printRow(
      `Seed ${seed}: kills, pauses`,
      ...["kill", "pause"].map((how) => String(faults.filter((it) => it.how === how).length)),
    );
    printRow("Changes to the bucket, generations installed", String(counts.changes), String(counts.generations));
    printRow("Reviews, of which admitted", String(counts.reviews), String(counts.admissions));
    printRow("Reports acknowledged, lost", String(counts.acknowledged), String(lost));
    printRow(
      "To converge, ms: after the faults, with none, ratio",
      convergenceMs.toFixed(0),
      calmMs.toFixed(0),
      (convergenceMs / calmMs).toFixed(1),
    );
    const reasons = result.deadLetters.map(
      (it) => `a dead letter of ${it.function}, from ${it.subject || "no subject"}: ${it.error}`,
    );
    for (const reason of unique(reasons))
      console.log(`  ${reasons.filter((it) => it === reason).length} times ${reason}`);
    for (const line of [...violations, ...differences]) console.log(`  ${line}`);
    judge("at least 200 faults", faults.length >= 200);
    judge("no wrong admission, and no going back", violations.length === 0);
    judge("no acknowledged report lost", lost === 0);
    judge("converged within 30 s", differences.length === 0 && convergenceMs <= 30_000);
  } finally {
    if (process.env.HALLPASS_LOGS)
      cpSync(workspace.folder.path("logs"), process.env.HALLPASS_LOGS, { recursive: true });
    await workspace.close();
  }
}
