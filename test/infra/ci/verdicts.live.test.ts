import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { serve } from "../../support/http.ts";
import { describeWith } from "../../support/needs.ts";
import { pod, yaml } from "../../support/objects.ts";
import { chart, project, widening } from "../../support/pull-request/files.ts";
import { serveForge } from "../../support/pull-request/forge-api.ts";
import { PullRequest } from "../../support/pull-request/repository.ts";
import { documented, onGithub, onGitlab } from "../../support/pull-request/runners.ts";

const onHostNetwork = { "charts/agent/production.yaml": "hostNetwork: true\n" };

describeWith(["helm"], "a pull request's verdict", () => {
  describe.each([
    [
      "GitHub",
      onGithub,
      { inputs: { ...parse(documented.workflow).jobs.hallpass.steps.at(-1).with, "allow-wider": "false" } },
    ],
    ["GitLab", onGitlab, { env: parse(documented.pipeline).hallpass.variables }],
  ])("on %s", (_, run, example) => {
    test("the manual's job follows an upgrade from refused to reviewed, in one comment", async () => {
      const [pull, forge] = [new PullRequest(project, {}), await serveForge()];
      const job = { ...example, forge };
      const unchanged = await run(pull, job);
      expect(unchanged).toMatchObject({ status: 0, comment: expect.stringContaining("check passed") });
      expect(unchanged.comment).toContain("Pod tools/release-name-in-tools is admitted by agent");

      pull.push("change", onHostNetwork);
      const refused = await run(pull, job);
      expect(refused).toMatchObject({ status: 1, comment: expect.stringMatching(/is no wider.*is refused/s) });
      expect(refused.comment).toContain("--update allowlists/agent.yaml");

      pull.push("change", widening);
      const wider = await run(pull, job);
      expect(wider).toMatchObject({
        status: 1,
        comment: expect.stringMatching(/needs a review.*is admitted.*`agent`: `wider`/s),
      });
      expect(wider.log).toContain("`agent`: `wider`");

      const reviewed = await run(pull, { ...job, inputs: { ...job.inputs, "allow-wider": "true" } });
      expect(reviewed).toMatchObject({
        status: 0,
        comment: expect.stringContaining("is wider. This run allows that."),
      });
      expect(forge.comments).toHaveLength(1);
    });
  });

  test.for([
    ["a refused workload", 1, onHostNetwork, "is refused"],
    [
      "a chart that does not render",
      2,
      { "charts/agent/templates/bad.yaml": '{{ fail "no such value" }}' },
      "no such value",
    ],
    ["a chart with no workload", 2, { "charts/agent/templates": null }, "hallpass check exited 2"],
    ["a chart that is gone", 2, { charts: null }, "charts/agent: no such file"],
    ["an invalid allowlist", 2, { "allowlists/agent.yaml": "apiVersion: [" }, "hallpass diff exited 2"],
    ["the removal of the last allowlist that a workload needs", 1, { allowlists: null }, "needs an allowlist"],
  ])("%s fails even where wider is allowed", async ([, status, change, words]) => {
    const result = await onGithub(new PullRequest(project, change), { inputs: { ...chart, "allow-wider": "true" } });

    expect(result).toMatchObject({ status, comment: expect.stringContaining(words) });
    expect(result.summary).toContain("The Hallpass check failed");
  });

  test("a command that cannot start is not taken for a widening that is allowed", async () => {
    const pull = new PullRequest(project, {});
    const crash = pull.scratch.write("crash.cjs", 'if (process.argv[2] === "diff") throw new Error("broken");');

    const result = await onGitlab(pull, {
      inputs: { "allow-wider": "true" },
      env: { NODE_OPTIONS: `--require=${crash}` },
    });

    expect(result).toMatchObject({ status: 2, comment: expect.stringContaining("hallpass diff exited 1") });
  });

  test("what Helm printed before it failed is not checked, and Helm never has the token", async () => {
    const pull = new PullRequest({ ...project, "pod.yaml": yaml(pod()) }, {});
    chmodSync(
      pull.scratch.write("bin/helm", '#!/bin/sh\ncat pod.yaml; echo "token: [$HALLPASS_TOKEN]" >&2; exit 1'),
      0o700,
    );

    const result = await onGithub(pull, { inputs: chart });

    expect(result).toMatchObject({ status: 2, comment: expect.stringMatching(/helm template exited 1.*token: \[\]/s) });
  });

  test("the release's name is used, and later values files win", async () => {
    const pull = new PullRequest(project, { ...onHostNetwork, "my values.yaml": "hostNetwork: false" });
    const inputs = { ...chart, release: "edge", values: `${chart.values}\nmy values.yaml\n` };

    expect(await onGithub(pull, { inputs })).toMatchObject({
      status: 0,
      comment: expect.stringContaining("edge-in-default"),
    });
  });

  test("a chart's dependencies are built only on request", async () => {
    const dependencies = [{ name: "agent", version: "1.0.0", repository: "file://../agent" }];
    const pull = new PullRequest(project, {
      "charts/all/Chart.yaml": yaml({ apiVersion: "v2", name: "all", version: "1.0.0", dependencies }),
    });

    expect((await onGithub(pull, { inputs: { chart: "charts/all" } })).status).toBe(2);
    expect((await onGithub(pull, { inputs: { chart: "charts/all", dependencies: "true" } })).status).toBe(0);
  });

  test("a chart's schema leads Helm to no address", async () => {
    let requests = 0;
    const { host } = await serve(() => {
      requests++;
      return [404];
    });
    const pull = new PullRequest(project, {
      "charts/agent/values.schema.json": JSON.stringify({ $ref: `http://${host}/schema` }),
    });

    expect([(await onGithub(pull, { inputs: chart })).status, requests]).toEqual([0, 0]);
  });

  test("manifests are checked beside a chart, under the profile", async () => {
    const pull = new PullRequest(project, {
      "-plain.yaml": yaml(pod({ hostPID: false, container: { image: "other" } })),
    });
    const inputs = { ...chart, manifests: "-plain.yaml" };

    expect((await onGithub(pull, { inputs })).status).toBe(0);
    expect(await onGithub(pull, { inputs: { ...inputs, profile: "restricted" } })).toMatchObject({
      status: 1,
      comment: expect.stringContaining("A workload in `-plain.yaml` is refused"),
    });
  });

  test("an input is never shell text", async () => {
    const pull = new PullRequest(project, {});
    const checkout = pull.checkOut("merge", 2);

    const { status } = await onGithub(pull, { checkout, inputs: { manifests: '"; touch ran; "$(touch ran)' } });

    expect([status, existsSync(join(checkout, "ran"))]).toEqual([2, false]);
  });

  test.for([
    ["charts/agent/secret", "../../../secret"],
    ["charts/agent/secret", "../../.git/config"],
    ["charts/agent/top", "../.."],
    ["manifests/secret.yaml", "../../secret"],
  ])("a link from %s to %s is not read", async ([path, link]) => {
    const pull = new PullRequest({ ...project, "manifests/pod.yaml": yaml(pod()) }, { [path]: { link } });
    pull.scratch.write("secret", "a secret of the runner");

    const result = await onGithub(pull, { inputs: { ...chart, manifests: "manifests" } });

    expect(result).toMatchObject({ status: 2, comment: expect.stringContaining(`${path} leads out`) });
  });

  test("a wrong setting is said in the comment", async () => {
    expect(await onGitlab(new PullRequest(project, {}), { inputs: { "allow-wider": "yes" } })).toMatchObject({
      status: 2,
      comment: expect.stringContaining("HALLPASS_ALLOW_WIDER: write true or false"),
    });
  });
});
