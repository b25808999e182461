import { describe, expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { settingsFor } from "../../../rules/catalog/cluster-settings.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { Approval } from "../../../rules/sync/approval.ts";
import { Bindings } from "../../../rules/sync/bindings.ts";
import { pipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import { allowlist, compiled, now, pod, workloadOf } from "../../support/objects.ts";
import { settings } from "../../support/signing.ts";

const config = (fields) =>
  pipelineConfig.parse({
    version: 1,
    nats: { url: "-" },
    keys: { root: "-", list: "-", signing: "-" },
    sources: [{ name: "main", folder: "-", default: true }],
    ...fields,
  });

test("a file must be approved by the organisation, each group and the cluster, and their other settings add up", () => {
  const fleet = config({
    approvedPaths: ["a/*", "b/*", "c/*"],
    alwaysInstall: ["a/*"],
    groups: [
      { name: "all", approvedPaths: "a/*,b/*,d/*" },
      { name: "eu", group: "all", alwaysInstall: ["b/1/*"] },
    ],
    clusters: [{ name: "prod", group: "eu", approvedPaths: ["b/1/*", "c/*", "d/*"] }],
  });
  const settings = settingsFor(fleet.clusters[0], fleet);
  const approval = new Approval(settings);
  const approved = ["a/x", "b/x", "b/1/x", "c/x", "d/x"].filter((path) => approval.allows({ source: "main", path }));
  expect([approved, settings.alwaysInstall]).toEqual([["b/1/x"], ["a/*", "b/1/*"]]);
});

describe("a bound path's allowlists", () => {
  const bindings = new Bindings(
    [
      { path: "team/*", namespaces: ["^team-.*$"], serviceAccounts: ["default"] },
      { path: "team/*", registries: ["registry.example.com/team", "docker.io/library"] },
    ],
    settings().sources,
  );
  function admits(path, { namespace = "team-a", image = "registry.example.com/team/a", ...spec }) {
    const allowlists = new AllowlistIndex([
      bindings.apply(compiled(allowlist({ entry: { image: "^.*$" } })), { source: "main", path }),
    ]);
    return decide(
      workloadOf(pod({ metadata: { namespace }, container: { image }, ...spec })),
      { profile: "autopilot", allowlists },
      now,
    ).allowed;
  }

  test.each([{}, { image: "nginx" }])("admit %j", (fields) => {
    expect(admits("team/a.yaml", fields)).toBe(true);
  });

  test.each([
    { namespace: "kube-public" },
    { serviceAccountName: "other" },
    { image: "registry.example.com/team-b/a" },
    { image: "registry.example.com.evil.test/team/a" },
    { image: "registry.example.com/team/../other" },
    { image: "stranger/nginx" },
  ])("refuse %j, which the same file elsewhere admits", (fields) => {
    expect([admits("team/a.yaml", fields), admits("other/a.yaml", fields)]).toEqual([false, true]);
  });
});
