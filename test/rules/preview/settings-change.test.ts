import { expect, test } from "vitest";
import { settingsFor } from "../../../rules/catalog/cluster-settings.ts";
import { SettingsChange } from "../../../rules/preview/settings-change.ts";
import { maxQuestionBytes } from "../../../schemas/records/preview.ts";
import { entry } from "../../support/signing.ts";

const config = {
  sources: [
    { name: "main", default: true, waves: [] },
    { name: "vendors", url: "s3://vendors", waves: [] },
  ],
  groups: [
    { name: "canary", approvedPaths: ["canary/*"], alwaysInstall: ["canary/*"] },
    { name: "always", alwaysInstall: ["cni/*"] },
    { name: "bound", bindings: [{ path: "cni/*", namespaces: ["n"] }] },
    { name: "within", group: "bound" },
  ],
};
const settingsOf = (fields) => fields && settingsFor({ name: "prod", ...fields }, config);
const changeOf = (before, after) => new SettingsChange(settingsOf(before), settingsOf(after));
const reporting = (...paths) => ({
  files: new Map(paths.map((path) => [`main/${path}`, { source: "main", path, installed: {} }])),
  wants: () => false,
});

test.each([
  [{}, { group: "canary" }, true],
  [{ group: "always" }, {}, true],
  [{}, { group: "bound" }, true],
  [{ approvedPaths: ["a/*"] }, { approvedPaths: ["a/b/*"] }, true],
  [{ approvedPaths: ["s3://vendors/*"] }, {}, true],
  [{ alwaysInstall: ["a/*"] }, { alwaysInstall: ["a/b.yaml"] }, true],
  [undefined, {}, true],
  [{}, { group: "always" }, false],
  [{ group: "bound" }, {}, false],
  [{ group: "bound" }, { group: "within" }, false],
  [{ approvedPaths: ["a/*"] }, {}, false],
  [{ approvedPaths: ["a/*"] }, { approvedPaths: ["a/*"], group: "bound" }, false],
  [{ alwaysInstall: ["a/b.yaml"] }, { alwaysInstall: ["a/*"] }, false],
  [{ approvedPaths: ["a/*"], alwaysInstall: ["b/*"] }, { approvedPaths: ["a/*"] }, false],
])("from %j to %j may narrow: %s", (before, after, mayNarrow) => {
  expect(changeOf(before, after).mayNarrow).toBe(mayNarrow);
});

test("a move to another wave may narrow, and puts at risk the files whose versions differ there", () => {
  const inWave = (group) => ({ ...settingsOf({}), waves: { main: group } });
  const change = new SettingsChange(inWave("canary"), inWave(""));
  const stable = entry({ path: "a.yaml", names: ["a"] });
  const rolling = { ...stable, path: "b.yaml", candidates: [{ content: stable.content, groups: ["canary"] }] };
  expect([change.mayNarrow, change.filesAtRisk(reporting("a.yaml", "b.yaml"), [stable, rolling])]).toMatchObject([
    true,
    [{ path: "b.yaml", risk: "replaced" }],
  ]);
});

test("two changes are equal only if both their ends are", () => {
  const [from, to, other] = [{}, { group: "canary" }, { group: "always" }];
  const others = [changeOf(from, to), changeOf(other, to), changeOf(from, other)];
  expect(others.map((it) => it.equals(changeOf(from, to)))).toEqual([true, false, false]);
});

test("a last report tells which files are at risk, and why", () => {
  const change = changeOf({ alwaysInstall: ["a/*"] }, { group: "bound", approvedPaths: ["a/*", "cni/*", "kept/*"] });
  const paths = ["a/1.yaml", "b/2.yaml", "cni/3.yaml", "kept/4.yaml"];
  const entries = [
    ...paths.map((path) => entry({ path, names: [path[0]] })),
    entry({ path: "policy.yaml", names: [] }),
  ];
  expect(change.filesAtRisk(reporting(...paths, "policy.yaml", "lost.yaml"), entries)).toMatchObject([
    { path: "a/1.yaml", risk: "unlisted", allowlists: ["a"] },
    { path: "b/2.yaml", risk: "unapproved" },
    { path: "cni/3.yaml", risk: "bound" },
    { path: "lost.yaml", risk: "unapproved", allowlists: [] },
  ]);
});

test("arrivals are in the order of their uploads, and a namesake gets room before others", () => {
  const large = (fields) => {
    const it = entry(fields);
    it.content.documents[0].body = "x".repeat(maxQuestionBytes * 0.6);
    return it;
  };
  const entries = [
    entry({ path: "old.yaml", names: ["cni"] }),
    entry({ path: "unapproved.yaml", names: ["u"] }),
    large({ path: "canary/other.yaml", names: ["other"], generation: 1 }),
    large({ path: "canary/cni.yaml", names: ["cni"], generation: 3 }),
    entry({ path: "canary/small.yaml", names: ["small"], generation: 2 }),
  ];
  const { files, omitted } = changeOf({}, { group: "canary" }).arrivals(reporting("old.yaml"), entries);
  expect([files.map(({ places }) => places[0].path), omitted]).toEqual([["canary/small.yaml", "canary/cni.yaml"], 1]);
});
