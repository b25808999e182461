import { describe, expect, test } from "vitest";
import { removalRetentionMs } from "../../../schemas/records/catalog.ts";
import { allowlist } from "../../support/objects.ts";
import { entry, settings } from "../../support/signing.ts";

import { cluster, graceMs, live, removal, withInstalled } from "./planned-cluster.ts";

describe("paths", () => {
  const files = [
    { path: "dir/a.yaml" },
    { path: "dir/deep/b.yaml" },
    { path: "dirt.yaml" },
    { source: "vendors", path: "v.yaml" },
  ];
  test.each([
    [["dir/a.yaml"], {}, ["dir/a.yaml"]],
    [["dir/*", "dir/a.yaml"], {}, ["dir/a.yaml", "dir/deep/b.yaml"]],
    [["gke://dir/deep/*"], { bucketName: "shared" }, ["gke://dir/deep/b.yaml"]],
    [["s3://shared/vendors/v.yaml"], {}, ["s3://shared/vendors/v.yaml"]],
    [["s3://shared/*"], {}, ["s3://shared/vendors/v.yaml"]],
    [["vendors/*"], { bucketName: "shared" }, ["vendors/v.yaml"]],
  ])("%j with %j installs %j", (paths, spec, expected) => {
    const it = cluster(live("s", paths, spec));
    it.step({ settings: settings({ approvedPaths: [["gke://*", "s3://shared/*"]] }) });
    const { phases } = it.hear(...files.map((file, at) => ({ ...file, names: [`n${at}`] })));
    expect(phases).toEqual(Object.fromEntries(expected.map((path) => [path, "Installed"])));
  });

  test.each([
    ["missing.yaml", "the file was not found in the source main"],
    ["empty/*", "no .yaml, .yml or .json file was found"],
    ["gs://shared/vendors/v.yaml", "no source covers this path"],
    ["s3://shared/other/v.yaml", "no source covers this path"],
    ["s3://shared/vendors/v.yaml", "not approved for the cluster prod"],
    ["dir", "end it with /*"],
  ])("%s fails: %s", (path, message) => {
    const { reports, installed } = cluster(live("s", [path])).hear({ source: "vendors", path: "v.yaml", names: ["v"] });
    expect(reports).toEqual([{ filePath: path, phase: "Failed", lastError: expect.stringContaining(message) }]);
    expect(installed).toEqual([]);
  });

  test("must be approved at every level, and narrowing uninstalls at once", () => {
    const it = cluster(live("s", ["*"]));
    it.hear({ path: "a/1.yaml", names: ["a"] }, { path: "b/1.yaml", names: ["b"] }, { path: "c/1.yaml", names: ["c"] });
    const narrowed = it.step({
      settings: settings({
        approvedPaths: [
          ["a/*", "b/*"],
          ["b/1.yaml", "c/*"],
        ],
      }),
    });
    expect(narrowed.phases).toEqual({ "b/1.yaml": "Installed", "*": "Failed" });
    expect(it.step({ synchronizers: [], settings: settings({ approvedPaths: [[]] }) }).installed).toEqual([]);
  });

  test("can be always installed, with no synchronizer", () => {
    const it = cluster();
    it.step({ settings: settings({ alwaysInstall: ["a.yaml"] }) });
    expect(it.hear({ names: ["x"] }, { path: "b.yaml", names: ["y"] }).installed).toEqual(["x@a.yaml"]);
  });
});

describe("an installed file", () => {
  test("stays when the catalog says nothing", () => {
    expect(withInstalled().step({ heard: new Map() }).installed).toEqual(["x@a.yaml"]);
  });

  test("goes on a signed removal, and an old entry does not bring it back", () => {
    const it = withInstalled();
    expect(it.hear(removal(11)).installed).toEqual([]);
    expect(it.hear({ names: ["x"] }).installed).toEqual([]);
    expect(it.hear({ names: ["y"], generation: 12 }).installed).toEqual(["y@a.yaml"]);
  });

  test("is forgotten a month after its removal, and one that was never here is not stored", () => {
    const it = withInstalled();
    expect([...it.hear(removal(11), removal(11, "b.yaml")).plan.files.keys()]).toEqual(["main/a.yaml"]);
    expect(it.step({ now: 11 + removalRetentionMs }).plan.files.size).toBe(0);
  });

  test("stays Stale over a restart while the catalog is silent", () => {
    const it = withInstalled();
    it.hear({ generation: 11, refused: true });
    expect(it.step({ heard: new Map() }).reports).toMatchObject([{ phase: "Stale", waiting: true }]);
  });

  test.each([
    ["deny", "Failed"],
    ["warn", "Installed"],
  ])("that has expired, with on-expiry %s, is %s", (onExpiry, phase) => {
    const annotations = { "hallpass.io/expires": "1970-01-01", "hallpass.io/on-expiry": onExpiry };
    const { content } = entry({ names: ["agent"] });
    content.documents[0].body = allowlist({ annotations });
    const it = cluster(live("s", ["*"]));
    expect(it.hear({ content }).phases).toEqual({ "a.yaml": "Installed" });
    expect(it.step({ now: 86_400_000 }).phases).toEqual({ "a.yaml": phase });
  });

  test("does not go back a generation", () => {
    expect(withInstalled().hear({ names: ["older"], generation: 9 }).installed).toEqual(["x@a.yaml"]);
  });

  test("goes when a newer index omits it, and does not return just because the path does", () => {
    const it = withInstalled();
    expect(it.list([], 9).installed).toEqual(["x@a.yaml"]);
    expect(it.list(["a.yaml"], 11).installed).toEqual(["x@a.yaml"]);
    expect(it.list([], 12).installed).toEqual([]);
    expect(it.list(["a.yaml"], 13).installed).toEqual([]);
  });

  test("is Stale when the catalog has lost it and the newest upload is refused", () => {
    const { installed, reports } = withInstalled().hear({ generation: 11, refused: true });
    expect(installed).toEqual(["x@a.yaml"]);
    expect(reports).toMatchObject([{ phase: "Stale", lastError: "a.yaml:3: kind: missing. Add it." }]);
  });

  test.each([
    ["it was removed while the cluster was away", { removal: { generation: 11, reason: "deleted" } }],
    ["the source's trust settings have changed", { trust: "t2" }],
  ])("is not kept beside a refusal if %s", (_, fields) => {
    expect(withInstalled().hear({ generation: 12, refused: true, ...fields })).toMatchObject({
      installed: [],
      phases: { "a.yaml": "Failed" },
    });
  });

  const { content } = entry({ names: ["y"] });
  test.each([
    { ...content, requires: ["something-new"] },
    {
      ...content,
      documents: [{ ...content.documents[0], body: allowlist({ annotations: { "hallpass.io/newer": "1" } }) }],
    },
  ])("is kept in place of content that this release cannot enforce (%#)", (content) => {
    const { installed, reports } = withInstalled().hear({ generation: 11, content });
    expect(installed).toEqual(["x@a.yaml"]);
    expect(reports).toMatchObject([
      { phase: "Stale", lastError: expect.stringContaining("Upgrade the cluster agent") },
    ]);
  });
});

describe("synchronizers", () => {
  test("a removed path uninstalls at once", () => {
    expect(withInstalled().step({ synchronizers: [live("s", [])] }).installed).toEqual([]);
  });

  test("a shared file goes with the last", () => {
    const it = withInstalled(live("s", ["*"]), live("t", ["a.yaml"]));
    expect(it.step({ synchronizers: [live("s", []), live("t", ["a.yaml"])] }).installed).toEqual(["x@a.yaml"]);
    expect(it.step({ synchronizers: [live("s", []), live("t", [])] }).installed).toEqual([]);
  });

  test("a deleted one's files stay for the grace period, even if it is recreated with other paths", () => {
    const it = withInstalled();
    it.step({ synchronizers: [live("s", ["b.yaml"], { uid: "new" })], now: 1000 });
    const { installed, plan } = it.step({ now: 999 + graceMs });
    expect(installed).toEqual(["x@a.yaml"]);
    expect(plan.selectors).toContainEqual({ source: "main", path: "a.yaml", below: false });
    expect(it.step({ now: 1000 + graceMs }).installed).toEqual([]);
  });

  test("but not if the file is deleted", () => {
    const it = withInstalled();
    it.step({ synchronizers: [] });
    expect(it.hear(removal(11)).installed).toEqual([]);
  });
});

describe("two files that claim one name", () => {
  test("are an error on the later, which takes over when the first goes", () => {
    const it = withInstalled();
    const { installed, reports } = it.hear({ path: "0.yaml", generation: 5, names: ["x", "y"] });
    expect(installed).toEqual(["x@a.yaml"]);
    expect(reports).toContainEqual(
      expect.objectContaining({
        filePath: "0.yaml",
        phase: "Failed",
        lastError: expect.stringContaining("x is already installed from main/a.yaml"),
      }),
    );
    expect(it.hear({ generation: 20, names: ["x"] }).installed).toEqual(["x@a.yaml"]);
    expect(it.hear(removal(21)).installed).toEqual(["x@0.yaml", "y@0.yaml"]);
  });

  test("go by upload time in a new cluster", () => {
    const it = cluster(live("s", ["*"]));
    it.step({ hasRead: () => false });
    it.hear({ generation: 9, names: ["x"] });
    it.hear({ path: "b.yaml", generation: 8, names: ["x"] });
    expect(it.step({ hasRead: () => true }).installed).toEqual(["x@b.yaml"]);
  });

  test("leave the later its last good version, until the two have swapped", () => {
    const it = withInstalled();
    it.hear({ path: "b.yaml", names: ["y"] });
    expect(it.hear({ path: "b.yaml", generation: 11, names: ["x"] })).toMatchObject({
      installed: ["x@a.yaml", "y@b.yaml"],
      phases: { "b.yaml": "Stale" },
    });
    expect(it.hear({ generation: 12, names: ["y"] }).installed).toEqual(["x@b.yaml", "y@a.yaml"]);
  });

  test("do not let a deleted synchronizer's file block its successor", () => {
    const it = withInstalled();
    it.step({ synchronizers: [live("s", ["b.yaml"], { uid: "new" })] });
    expect(it.hear({ path: "b.yaml", generation: 11, names: ["x"] }).installed).toEqual(["x@b.yaml"]);
  });
});
