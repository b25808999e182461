import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { hallpass } from "../support/command.ts";
import { controllerFor, pod, yaml } from "../support/objects.ts";

test("each breach and difference is at its own line", async () => {
  const { status, json } = await hallpass([
    "check",
    example.greedyDaemonSet,
    "--allowlist",
    example.allowlist,
    "-o",
    "sarif",
  ]);
  const lines = readFileSync(example.greedyDaemonSet, "utf8").split("\n");
  const [{ tool, results }] = json().runs;
  const found = results.map(({ ruleIndex, locations: [{ physicalLocation }] }) => [
    tool.driver.rules[ruleIndex].id,
    physicalLocation.artifactLocation.uri,
    lines[physicalLocation.region.startLine - 1].trim(),
  ]);
  const uri = "examples/log-shipper/daemonset-sys-module.yaml";
  expect([status, json().version]).toEqual([1, "2.1.0"]);
  expect(found).toContainEqual(["autogke-disallow-privilege", uri, "privileged: true"]);
  expect(found).toContainEqual(["autogke-no-write-mode-hostpath", uri, "- name: containers"]);
  expect(found).toContainEqual(["allowlist-mismatch", uri, expect.stringContaining("SYS_MODULE")]);
});

test("a missing field is put at the nearest that is there, in any document of a file", async () => {
  const input = yaml({ kind: "ConfigMap" }, controllerFor("CronJob", pod({ hostPID: false })));
  const { results } = (await hallpass(["check", "-", "--profile", "restricted", "-o", "sarif"], { input })).json()
    .runs[0];
  const lines = results.map(({ locations }) =>
    input.split("\n")[locations[0].physicalLocation.region.startLine - 1].trim(),
  );
  expect(lines).toEqual(Array(4).fill("- name: main"));
});

test("an admitted workload has no result", async () => {
  const { status, json } = await hallpass([
    "check",
    example.daemonSet,
    "--allowlist",
    example.allowlist,
    "-o",
    "sarif",
  ]);
  expect([status, json().runs[0].results]).toEqual([0, []]);
});
