import { expect, test } from "vitest";
import { splitZip } from "../../../functions/advisories/bucket-place.ts";
import { reachableAdvisories } from "../../../infra/aws/packing.ts";
import { validate } from "../../../rules/documents/validate.ts";
import { advisoriesConfig, exportUrl } from "../../../schemas/config/advisories-config.ts";

const refreshing = { refreshEvery: "1h" };

test("one field names OSV's own export", () => {
  expect(exportUrl(advisoriesConfig.parse(refreshing), "crates.io").href).toBe(
    "https://osv-vulnerabilities.storage.googleapis.com/crates.io/all.zip",
  );
});

test.each([
  { folder: "osv" },
  { url: "gs://osv", credentials: "google.json", ...refreshing },
  { refreshEvery: "15m" },
  { refreshEvery: "1m", refreshFrom: "https://mirror.example.com/osv" },
  { ...refreshing, refreshFrom: "http://127.0.0.1:8080" },
])("%j is accepted", (config) => {
  expect(validate(advisoriesConfig, config).fieldErrors).toBeUndefined();
});

test.each([
  [{}, "Give either url or folder, or refreshEvery."],
  [{ ...refreshing, url: "s3://osv", folder: "osv" }, "Give either url or folder."],
  [{ ...refreshing, endpoint: "https://mirror.example.com" }, "Give either url or folder."],
  [{ refreshEvery: "14m" }, "Give at least 15m"],
  [{ folder: "osv", refreshFrom: "https://mirror.example.com" }, "or remove refreshFrom"],
  ...[
    "http://mirror.example.com",
    "http://127.0.0.1.example.com",
    "ftp://127.0.0.1",
    "mirror.example.com",
    "https://user:hunter2@mirror.example.com",
    "https://mirror.example.com/?token=hunter2",
  ].map((refreshFrom) => [{ ...refreshing, refreshFrom }, "Give an https URL"]),
])("%j is refused", (config, remedy) => {
  const { fieldErrors } = validate(advisoriesConfig, config);
  expect(fieldErrors).toMatchObject([{ remedy: expect.stringContaining(remedy) }]);
  expect(JSON.stringify(fieldErrors)).not.toContain("hunter2");
});

test("a Lambda has the export even where it cannot have the files", () => {
  const reachable = (advisories) => reachableAdvisories({ advisories });
  expect([reachable({ folder: "osv", refreshEvery: 1 }), reachable({ folder: "osv" })]).toEqual([
    { refreshEvery: 1 },
    undefined,
  ]);
});

test.each([
  ["s3://osv/all.zip", "s3://osv", "all.zip"],
  ["s3://osv/Go/all.zip", "s3://osv/Go", "all.zip"],
  ["s3://osv/all.zip/", "s3://osv/all.zip/", undefined],
  ["s3://osv.zip", "s3://osv.zip", undefined],
])("%s is read from %s", (url, parent, zip) => {
  expect(splitZip({ url })).toEqual({ parent: { url: parent }, zip });
});
