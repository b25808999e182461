import { expect, onTestFinished, test } from "vitest";
import { faultPrograms } from "../support/faults/rig.ts";
import { runFaults } from "../support/faults/run.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

// `npm run bench -- faults` is the long version.
describeWith([...faultPrograms], "a short run of faults", () => {
  test("no wrong pod is admitted, nothing goes back, no acknowledged report is lost, and all converges", {
    timeout: 400_000,
  }, async () => {
    const workspace = testWorkspace();
    onTestFinished(() => workspace.close());
    const plan = ({ registry }) => [
      ...["nats1", "worker", "clusterAgent", "minio", registry.name].map((target) => ({
        target,
        how: "kill",
        ms: 1000,
      })),
      ...["nats2", "worker2", "clusterAgent2", "apiServer"].map((target) => ({ target, how: "pause", ms: 1500 })),
    ];
    const { violations, differences, counts } = await runFaults(workspace, plan, 7, 120_000);
    expect([violations, differences]).toEqual([[], []]);
    expect(Object.entries(counts).filter(([, count]) => count === 0)).toEqual([]);
  });
});
