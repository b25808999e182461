import { expect, test } from "vitest";
import { settingsFloor, sourceFloor } from "../../../rules/catalog/floors.ts";
import { isRecheckDue, nextEntry } from "../../../rules/catalog/next-entry.ts";
import { fileEvents } from "../../../rules/events/file-events.ts";
import { records } from "../../../schemas/nats/records.ts";
import { removalRetentionMs } from "../../../schemas/records/catalog.ts";
import { unitMs } from "../../../schemas/time.ts";
import { entry } from "../../support/signing.ts";

const now = 1000;
const tomorrow = now + unitMs.d;
const known = {
  name: "main",
  files: new Map([
    ["live", { entry: entry({ generation: 100, names: [] }) }],
    ["removed", { entry: entry({ generation: 200 }) }],
    ["later", { entry: entry({ generation: 400 }) }],
    ["damaged", { entry: undefined }],
  ]),
  index: [{ generation: 300 }],
};
const file = (path, generation, source = "main") => ({ files: [{ source, path, generation }] });
const heard = (generation, settings = 1) => ({
  files: [],
  heard: { settings, sources: [{ source: "main", generation }] },
});

test.each([
  ["what the catalog has", file("live", 100), 0],
  ["a held file, at the index that omits it", file("removed", 300), 0],
  ["a file whose entry is only damaged", file("damaged", 900), 0],
  ["another source's file", file("live", tomorrow, "other"), 0],
  ["a later version than the catalog's", file("live", 101), 102],
  ["a file that the index is too low to remove", file("unknown", 301), 302],
  ["a version that is dated ahead", file("live", tomorrow), tomorrow + unitMs.h],
  ["an index that is dated ahead", heard(tomorrow), tomorrow + unitMs.h],
  ["a generation more than ten years ahead", file("live", now + 3651 * unitMs.d), 0],
])("the floor, when a cluster reports %s", (_, report, floor) => {
  expect(sourceFloor(known, [report], now)).toBe(floor);
});

test("a removal that is newer than the index raises nothing, if the catalog has it", () => {
  const whole = { ...known, files: new Map([...known.files].slice(0, 3)) };
  expect([400, 401].map((generation) => sourceFloor(whole, [heard(generation)], now))).toEqual([0, 402]);
});

test("settings pass those that a cluster has heard, or if it does not say, its files that are dated ahead", () => {
  const reports = [heard(1, 500), heard(1, 501), file("a", 900), file("a", tomorrow), heard(1, 2 ** 52)];
  expect(reports.map((report) => settingsFloor(500, [report], now))).toEqual([0, 502, 0, tomorrow + unitMs.h, 0]);
});

test("a generation that is ahead is not taken for the time", () => {
  const { content } = entry({ names: ["a"] });
  const verdict = { source: "main", path: "a.yaml", trust: "t1" };
  const provisional = { ...content, upload: { ...content.upload, provisional: true } };
  const written = nextEntry(undefined, { ...verdict, content: provisional }, now, { floor: tomorrow });
  expect([written.generation, isRecheckDue(written, now + unitMs.m, unitMs.m)]).toEqual([tomorrow, true]);
  expect(JSON.parse(String(fileEvents(written)[0].data)).time).toBe(new Date(now).toISOString());
  expect(records.entry.expiresAt(nextEntry(written, verdict, now))).toBe(now + removalRetentionMs);
});
