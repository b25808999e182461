import { beforeEach, expect, onTestFinished, test } from "vitest";
import { GcsBucket } from "../../clients/buckets/gcs.ts";
import { startGcs } from "../support/gcs.ts";

let gcs: Awaited<ReturnType<typeof startGcs>>;
const open = (url = "gs://allowlists/team") => new GcsBucket({ name: "s", url, endpoint: gcs.url });
beforeEach(async () => {
  gcs = await startGcs(onTestFinished);
});

test("read, version and list agree on a 64-bit generation, whatever the name", async () => {
  const path = "a b+c/100%é&#?.yaml";
  const { generation } = gcs.put("allowlists", `team/${path}`, "content");
  gcs.put("allowlists", "team-2/other.yaml", "x");
  const { bytes, version } = await open().read(path, 3);
  expect([String(bytes), version, await open().version(path), await open().list()]).toEqual([
    "cont",
    generation,
    generation,
    new Map([[path, generation]]),
  ]);
  expect([await open().startingWith(path.slice(0, -2)), await open().startingWith("b")]).toEqual([
    new Map([[path, generation]]),
    new Map(),
  ]);
  expect([await open().read("absent.yaml", 1), await open().version("absent.yaml")]).toEqual([undefined, undefined]);
});

test("an empty file is a file", async () => {
  gcs.put("allowlists", "team/a.yaml", "");
  expect((await open().read("a.yaml", 9)).bytes).toHaveLength(0);
});

test("a listing takes every page, and throws if one fails or is no listing", async () => {
  for (let at = 0; at <= 1000; at++) gcs.put("allowlists", `team/${at}.yaml`, "x");
  expect((await open().list()).size).toBe(1001);
  expect((await open().list(() => true)).size).toBe(1);
  for (const reply of [[503], [200, "<html>"], [200, {}], [200, ""]]) {
    gcs.interfere = ({ url }) => (url.searchParams.has("pageToken") ? reply : undefined);
    await expect(open().list()).rejects.toMatchObject({ code: "unavailable" });
  }
});

test.each([
  ["a missing bucket", "gs://missing", undefined],
  ["a refusal", undefined, [403, { error: { code: 403, message: "no" } }]],
  ["an outage", undefined, [503]],
  ["an empty reply", undefined, [200, ""]],
])("%s is not a deleted file", async (_, url, reply) => {
  gcs.interfere = () => reply;
  const bucket = open(url);
  for (const attempt of [() => bucket.read("a.yaml", 1), () => bucket.version("a.yaml"), () => bucket.list()]) {
    await expect(attempt()).rejects.toMatchObject({ code: "unavailable" });
  }
});

test("a write or a deletion happens only over the version that it names", async () => {
  const bucket = open();
  const first = await bucket.write("a.yaml", "first", { label: "x" }, undefined);
  expect(await bucket.write("a.yaml", "late", {}, undefined)).toBeUndefined();
  expect(await bucket.describe("a.yaml")).toEqual({ version: first, labels: { label: "x" } });
  const second = await bucket.write("a.yaml", "second", {}, first);
  expect([await bucket.delete("a.yaml", first), gcs.text("allowlists", "team/a.yaml")]).toEqual([false, "second"]);
  expect([await bucket.delete("a.yaml", second), await bucket.version("a.yaml")]).toEqual([true, undefined]);
});
