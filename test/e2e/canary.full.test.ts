import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { reportKeyOf } from "../../infra/keys/generate.ts";
import { reportKeyFile } from "../../infra/local/services/pipeline.ts";
import { localCluster } from "../../infra/local/workspace/workspace.ts";
import { startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";

const example = {
  groups: ["canary", "production"].map((name) => ({
    name,
    approvedPaths: [`${name}/*`],
    alwaysInstall: [`${name}/*`],
  })),
  clusters: [
    { name: "staging", group: "canary" },
    { name: "prod-eu", group: "production" },
  ],
};
const [canaryPath, productionPath] = ["canary/agent.yaml", "production/agent.yaml"];

// The one real cluster plays the production cluster. The canary's never reports.
describeWith(clusterPrograms, "a folder for each group", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const text = yaml(allowlist());
  function wait(...options) {
    const { folder } = it.stack.workspace;
    return hallpass(["status", "--dir", folder.root, "--wait", folder.write("work/agent.yaml", text), ...options]);
  }

  beforeAll(async () => {
    it = await startCluster({
      async pipeline({ folder }) {
        const [canary, production] = example.clusters;
        const reportKey = reportKeyOf(readFileSync(reportKeyFile(folder), "utf8"));
        return { ...example, clusters: [canary, { ...production, name: localCluster, reportKey }] };
      },
    });
    await it.addNamespace("tools");
  });
  afterAll(() => it?.stop());

  test("an upload to the canary's folder is awaited there alone, and production cannot ask for it", async () => {
    it.upload(canaryPath, text);
    const reasons = async () => (await wait("--as", canaryPath, "--timeout", "1s", "-o", "json")).json().reasons;
    await expect.poll(reasons).toEqual([expect.stringContaining(example.clusters[0].name)]);

    await it.sync("early", [canaryPath]);
    await expect.poll(() => it.files("early")).toMatchObject([{ lastError: expect.stringContaining("not approved") }]);
    expect(await it.denial(pod())).toContain("needs an allowlist");
  });

  test("a copy promotes it with no synchronizer, and only --as waits for that copy", async () => {
    const inProduction = ["--cluster", localCluster];
    const outcomeOf = async (...options) => (await wait(...inProduction, ...options, "-o", "json")).json().outcome;
    expect([await outcomeOf(), await outcomeOf("--as", productionPath, "--timeout", "1s")]).toEqual([
      "unwanted",
      "timed out",
    ]);

    it.upload(productionPath, text);
    expect((await wait("--as", productionPath)).status).toBe(0);
    expect(await it.denial(pod())).toBeUndefined();
  });
});
