import { expect, test } from "vitest";
import { reportFiles } from "../../../rules/sync/file-reports.ts";
import { nextStatus } from "../../../rules/sync/status.ts";
import { synchronizerLabel } from "../../../rules/sync/view.ts";
import { isQualifiedName } from "../../../schemas/names.ts";

const installed = (revision = "r1", filePath = "a.yaml") => ({ filePath, phase: "Installed", revision });
const after = (status, reports, generation = 1, now = 60_000) =>
  nextStatus({ metadata: { generation }, status }, reports, now);
const first = after(undefined, [installed()], 1, 0);

test("a status that is still true is not written again", () => {
  expect(first.conditions).toMatchObject([
    { type: "Ready", status: "True", reason: "SyncSuccessful", observedGeneration: 1 },
  ]);
  expect(after(JSON.parse(JSON.stringify(first)), [installed()])).toBeUndefined();
});

test("a file's generation rises by one with each update of it or of the synchronizer", () => {
  const updated = after(first, [installed("r2")]);
  const edited = after(updated, [installed("r2")], 2);
  expect([first, updated, edited].map((status) => status.managedAllowlistStatus[0].generation)).toEqual([1, 2, 3]);
  expect(edited.conditions[0].lastTransitionTime).toBe("1970-01-01T00:00:00Z");
});

test("a Stale file is an error that keeps its last success", () => {
  expect(
    after(first, [{ ...installed("r2"), phase: "Stale", lastError: "bad" }, installed("r1", "b.yaml")]),
  ).toMatchObject({
    lastSyncAttempt: "1970-01-01T00:01:00Z",
    conditions: [{ status: "False", reason: "SyncError", message: "some allowlists failed to sync: a.yaml" }],
    managedAllowlistStatus: [{ lastError: "bad", lastSuccessfulSync: "1970-01-01T00:00:00Z" }, { phase: "Installed" }],
  });
});

test("a status of very many files fits etcd, and keeps the failures", () => {
  const many = Array.from({ length: 20_000 }, (_, at) => installed("r", `${at}.yaml`));
  const status = after(undefined, [...many, { filePath: "z.yaml", phase: "Failed" }]);
  expect(JSON.stringify(status).length).toBeLessThan(600_000);
  expect(status.managedAllowlistStatus.at(-1).filePath).toBe("z.yaml");
});

test("a folder that has been read only in part is not Ready", () => {
  const file = { notes: { source: "main", path: "a.yaml" }, newest: { content: { upload: {} } } };
  const request = { text: "*", selections: [{ source: "main", path: "", below: true, lead: "" }] };
  expect(
    reportFiles(
      [request],
      { files: new Map([["a", file]]), wholeHolds: [] },
      { hasRead: () => false, pending: () => undefined },
    ),
  ).toMatchObject([{ phase: "Installed" }, { filePath: "*", phase: "Failed", waiting: true }]);
});

test("a synchronizer's label is valid and distinct, however long its name", () => {
  const labels = ["a".repeat(39), "a".repeat(40), "a".repeat(41), `${"a".repeat(29)}.${"b".repeat(200)}`].map(
    synchronizerLabel,
  );
  expect(labels[0]).toBe(`auto.gke.io/managed-by-synchronizer-${"a".repeat(39)}`);
  expect(new Set(labels.filter(isQualifiedName)).size).toBe(4);
});
