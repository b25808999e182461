import { cpSync } from "node:fs";
import { join } from "node:path";
import { type Outcome, runMishaps } from "../support/faults/mishaps/run.ts";
import { testWorkspace } from "../support/workspace.ts";
import { judge, printRow } from "./figures.ts";

const { HALLPASS_MISHAP: only, HALLPASS_HOLD: hold, HALLPASS_LOGS: logs } = process.env;

/** The second part of the faults benchmark. */
export async function mishaps() {
  const workspace = testWorkspace();
  try {
    printRow("Mishap", "outcome", "pods made", "refusals", "ms");
    const outcomes = await runMishaps(workspace, { only, hold, onOutcome });
    if (outcomes.length === 0) throw new Error(`No mishap has "${only}" in its name.`);
    judge(
      "every mishap comes out right",
      outcomes.every(({ problems }) => problems.length === 0),
    );
    judge(
      "no dependent workload is ever refused",
      outcomes.every(({ refusals }) => refusals.length === 0),
    );
  } finally {
    if (logs) cpSync(workspace.folder.path("logs"), join(logs, "mishaps"), { recursive: true });
    await workspace.close();
  }
}

function onOutcome({ name, problems, pods, refusals, ms, remark }: Outcome) {
  const isRight = problems.length + refusals.length === 0;
  printRow(name, isRight ? "right" : "WRONG", String(pods), String(refusals.length), ms?.toFixed(0) ?? "-");
  for (const line of [remark ?? [], problems, refusals.slice(0, 3)].flat()) console.log(`  ${line.slice(0, 1000)}`);
}
