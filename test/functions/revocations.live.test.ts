import { beforeEach, expect, onTestFinished, test } from "vitest";
import { listRecords, readRecord, updateRecord } from "../../functions/runtime/records.ts";
import { revocationPath } from "../../rules/archive/layout.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { entryWith, workloadSummaryOf } from "../support/drift.ts";
import { startGcs } from "../support/gcs.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, digest, image, pod, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { makeKeys, revocationOf } from "../support/signing.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "revocations", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;

  const key = records.revocation.key({ target: "x" });
  const published = async () => (await readRecord(records.revocation, { target: "x" }, it.clients)).value;
  const hasSettings = async () =>
    (await it.clients.catalog.get(records.clusterSettings.key({ cluster: "prod" }))).bytes !== undefined;

  beforeEach(async () => {
    it = await steppedPipeline(nats.connection);
  });

  test("outlive NATS's data, and so does a lifting, with one event for each", async () => {
    for (const lifted of [false, true]) {
      await it.revoke("x", { lifted });
      await it.loseNats();
      await it.reconcile();
      expect(await published()).toMatchObject({ lifted, reason: "CVE" });
    }
    expect([...new Map(it.events.map(({ id, type }) => [id, type])).values()]).toEqual([
      "io.hallpass.revoked.v1",
      "io.hallpass.lifted.v1",
    ]);
  });

  test("are not lifted by emptying the archive, which gets them back", async () => {
    await it.revoke("x");
    it.archive.files.clear();
    await it.reconcile();
    expect([(await published()).lifted, it.archive.files.size]).toEqual([false, 1]);
  });

  test("take effect with the archive down, and are kept when it returns", async () => {
    it.archive.isDown = true;
    await expect(it.revoke("x")).rejects.toThrow("down");
    expect((await published()).lifted).toBe(false);
    it.archive.isDown = false;
    await it.reconcile();
    expect(it.archive.files.size).toBe(1);
  });

  test("must be back before a cluster gets its first settings, though files are not held up", async () => {
    it.archive.isDown = true;
    it.bucket.files.set("a.yaml", yaml(allowlist()));
    expect(await it.reconcile().catch(messageOf)).toContain("down");
    await it.drain();
    expect([await hasSettings(), (await it.entry("a.yaml")).content !== undefined]).toEqual([false, true]);
    it.archive.isDown = false;
    await it.reconcile();
    expect(await hasSettings()).toBe(true);
  });

  test("are not lifted by a forgery or a replay, in the archive or in the catalog", async () => {
    await it.revoke("x", { lifted: true });
    const { bytes: oldLifting } = await it.clients.catalog.get(key);
    await it.revoke("x");
    const forged = makeKeys().sign(records.revocation, revocationOf("x", { lifted: true, generation: 2 ** 50 }));
    it.archive.files.set(revocationPath(forged.value), Buffer.from(forged.bytes));
    it.archive.files.set(revocationPath({ ...forged.value, generation: 2 ** 51 }), Buffer.from(oldLifting));
    for (const bytes of [forged.bytes, oldLifting]) {
      await it.overwrite(key, bytes);
      await it.reconcile();
      expect((await published()).lifted).toBe(false);
    }
  });

  test("a forged one in the catalog is not signed", async () => {
    await it.overwrite(key, makeKeys().sign(records.revocation, revocationOf("x")).bytes);
    await it.reconcile();
    expect([await published(), it.archive.files.size]).toEqual([undefined, 0]);
  });

  test("stand when their key is stolen, and what the thief may have lifted stands again, until it is lifted anew", async () => {
    await it.revoke("x");
    await it.revoke("x", { lifted: true });
    it.clients.keys = makeKeys({ root: it.clients.keys.pems.root, generation: 2 });
    await it.reconcile();
    expect((await published()).lifted).toBe(false);
    await it.revoke("x", { lifted: true });
    await it.loseNats();
    await it.reconcile();
    expect((await published()).lifted).toBe(true);
  });

  test.each(["x", digest("a")])("of %s leave an export, and stay out while the catalog is rebuilt", async (target) => {
    const gcs = await startGcs(onTestFinished, ["out"]);
    await it.configure({ exports: [{ name: "gke", url: "gs://out", endpoint: gcs.url }] });
    const file = yaml(
      allowlist({ name: "x", containerImageDigests: [{ containerName: "main", imageDigests: [digest("a")] }] }),
    );
    const counts = [];
    for (const step of [
      () => it.upload("a.yaml", file),
      () => it.revoke(target),
      it.loseNats,
      () => it.upload("a.yaml", file),
      () => it.revoke(target, { lifted: true }),
    ]) {
      await step();
      counts.push(gcs.buckets.get("out").size);
    }
    expect(counts).toEqual([1, 0, 0, 0, 1]);
  });

  test("of an image gain the tags that become known, which then leave an export, and a lifting gains none", async () => {
    const gcs = await startGcs(onTestFinished, ["out"]);
    await it.configure({ exports: [{ name: "gke", url: "gs://out", endpoint: gcs.url }] });
    const related = async () => (await listRecords(records.revocation, it.clients))[0].value.related;
    async function hear(cluster: string, tag: string) {
      const workloads = workloadSummaryOf(
        [pod({ container: { image: `${image}:${tag}@${digest("a")}` } })],
        [entryWith("any.yaml", allowlist())],
      );
      const summary = { cluster, madeAt: 1, heardAt: 1, part: 0, parts: 1, omitted: 0, workloads, departed: [] };
      await updateRecord(records.census, { cluster, part: 0 }, () => summary, it.clients);
      await it.reconcile();
    }
    await it.upload("a.yaml", yaml(allowlist({ entry: { image: `${image}:v1` } })));
    await it.revoke(digest("a"));
    await hear("unlisted", "v1");
    expect([await related(), gcs.buckets.get("out").size]).toEqual([[], 1]);

    await hear("prod", "v1");
    await it.loseNats();
    await it.reconcile();
    expect([await related(), gcs.buckets.get("out").size]).toEqual([[`${image}:v1`], 0]);

    await it.revoke(digest("a"), { lifted: true });
    await hear("prod", "v1");
    expect([await related(), gcs.buckets.get("out").size]).toEqual([[], 1]);
  });
});
