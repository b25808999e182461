import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { waitForCatalog, withCatalog } from "../../infra/local/services/catalog-client.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { allowlistNames } from "../../rules/sync/content.ts";
import { hallpass } from "../support/command.ts";
import { startGcs, startPubSub } from "../support/gcs.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "a worker with a GCS source", () => {
  const workspace = testWorkspace();
  let gcs;
  let pubSub;
  let nats;

  const notify = (eventType, objectId, bearer?) =>
    pubSub.push({ eventType, bucketId: "allowlists", objectId, objectGeneration: "9223372036854775807" }, bearer);
  const put = (path, name) => gcs.put("allowlists", path, yaml(allowlist({ name })));
  const following = (use) =>
    withCatalog(workspace, nats, (catalog) => {
      catalog.follow([{ source: "gcs", path: "", below: true }]);
      return use(() => [...catalog.mirror.entries.values()].flatMap(({ value }) => allowlistNames(value)).sort());
    });

  beforeAll(async () => {
    [gcs, pubSub, nats] = [
      await startGcs(workspace.defer),
      await startPubSub(workspace.defer),
      await startNats(workspace),
    ];
    put("team/early.yaml", "early");
    const sources = [{ name: "gcs", url: "gs://allowlists/team", endpoint: gcs.url, default: true }];
    startPipeline(workspace, nats, { sources, gcsPush: pubSub.settings, reconcileEvery: "7d" });
    await waitForCatalog(workspace, nats);
  });
  afterAll(() => workspace.close());

  test("asks for a push again while Google's keys cannot be had", async () => {
    pubSub.isDown = true;
    expect(await notify("OBJECT_FINALIZE", "team/early.yaml")).toBe(503);
    pubSub.isDown = false;
  });

  test("finds a file by listing, and takes any notification only as a hint to look", () =>
    following(async (names) => {
      const path = "team/a+b %41.yaml";
      await expect.poll(names).toEqual(["early"]);
      put(path, "first");
      expect(await notify("OBJECT_FINALIZE", path)).toBe(204);
      await expect.poll(names).toEqual(["early", "first"]);

      for (const eventType of ["OBJECT_DELETE", "OBJECT_ARCHIVE"]) {
        put(path, eventType.slice(7).toLowerCase());
        await notify(eventType, path);
        await expect.poll(names).toContain(eventType.slice(7).toLowerCase());
      }
      gcs.buckets.get("allowlists").delete(path);
      await notify("OBJECT_ARCHIVE", path);
      await expect.poll(names).toEqual(["early"]);
    }));

  test.each([
    ["another signature", () => pubSub.token({}, true)],
    ["another issuer", () => pubSub.token({ iss: "https://example.com" })],
    ["another audience", () => pubSub.token({ aud: "other" })],
    ["another account", () => pubSub.token({ email: "other@example.com" })],
    ["an unverified address", () => pubSub.token({ email_verified: false })],
    ["a past expiry", () => pubSub.token({ exp: 1 })],
    ["no expiry", () => pubSub.token({ exp: undefined })],
    [
      "no signature",
      async () => `${Buffer.from('{"alg":"none"}').toString("base64url")}.${(await pubSub.token()).split(".")[1]}.`,
    ],
    ["nothing in it", () => ""],
  ])("refuses a token with %s", async (_, token) => {
    expect(await notify("OBJECT_FINALIZE", "team/early.yaml", token())).toBe(401);
  });

  test("acknowledges what a resend would not mend, and asks no other bucket", async () => {
    expect([await pubSub.push({}), await pubSub.push({ bucketId: "other", objectId: "team/a.yaml" })]).toEqual([
      204, 204,
    ]);
    expect(gcs.seen.filter(({ url }) => !url.pathname.includes("/b/allowlists/"))).toEqual([]);
  });

  test("takes up a changed configuration by itself, and keeps the old one while the new is faulty", () =>
    following(async (names) => {
      const text = readFileSync(workspace.folder.path("hallpass.yaml"), "utf8");
      workspace.folder.write("hallpass.yaml", `${text}dockerConfig: typo.json\n`);
      await expect
        .poll(() => readFileSync(workspace.processes.logOf("worker"), "utf8"))
        .toContain("the old one stays in force");
      await expect
        .poll(async () => (await hallpass(["status", "--dir", workspace.folder.root])).stdout)
        .toMatch(/keep their old configuration.*typo/);
      expect(await notify("OBJECT_FINALIZE", "team/early.yaml")).toBe(204);

      workspace.folder.write("hallpass.yaml", text.replace("reconcileEvery: 7d", "reconcileEvery: 200ms"));
      for (const name of ["unannounced", "unannounced-too"]) {
        put(`team/${name}.yaml`, name);
        await expect.poll(names).toContain(name);
      }
    }));
});
