import { expect, onTestFinished, test } from "vitest";
import { mishapPrograms } from "../support/faults/mishaps/fleet.ts";
import { runMishaps } from "../support/faults/mishaps/run.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

// `npm run bench -- faults` prints a row for each.
describeWith([...mishapPrograms], "an operator's mishaps", () => {
  test("each comes out right, and no workload that depends on a pass is refused", { timeout: 900_000 }, async () => {
    const workspace = testWorkspace();
    onTestFinished(() => workspace.close());
    const outcomes = await runMishaps(workspace);
    expect(outcomes.filter(({ problems, refusals }) => problems.length + refusals.length > 0)).toEqual([]);
    expect(outcomes.filter(({ pods }) => pods === 0).map(({ name }) => name)).toEqual([
      "The folder is swapped, with no workload",
    ]);
  });
});
