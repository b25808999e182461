import { expect, onTestFinished, test } from "vitest";
import { faultPrograms } from "../support/faults/rig.ts";
import { runFaults } from "../support/faults/run.ts";
import { describeWith } from "../support/needs.ts";
import { testSite } from "../support/site.ts";

// `npm run bench -- faults` is the long version.
describeWith([...faultPrograms], "a short run of faults", () => {
  test("no wrong pod is admitted, nothing goes back, no acknowledged report is lost, and all converges", {
    timeout: 400_000,
  }, async () => {
    const site = testSite();
    onTestFinished(() => site.close());
    const plan = ({ registry }) => [
      ...["nats1", "worker", "clusterAgent", "minio", registry.name].map((target) => ({
        target,
        how: "kill",
        ms: 1000,
      })),
      ...["nats2", "worker2", "clusterAgent2", "apiServer"].map((target) => ({ target, how: "pause", ms: 1500 })),
    ];
    const { breaches, differences, counts } = await runFaults(site, plan, 7, 120_000);
    expect([breaches, differences]).toEqual([[], []]);
    expect(Object.entries(counts).filter(([, count]) => count === 0)).toEqual([]);
  });
});
