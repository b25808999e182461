import { beforeEach, describe, expect, test } from "vitest";
import { sampleReports } from "../../functions/reports/sample.ts";
import { readRecord, writeRecord } from "../../functions/runtime/records.ts";
import { records } from "../../schemas/nats/records.ts";
import { unitMs } from "../../schemas/time.ts";
import { allowlistFor, FakeCluster, pipelineKeys } from "../support/fake-cluster.ts";
import { describeWith } from "../support/needs.ts";
import { yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "generations that a wrong clock has put a day ahead", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;
  let [cluster, agent, aheadMs] = [undefined, undefined, 0];

  const upload = (name, image = name) => it.upload(`${name}.yaml`, yaml(allowlistFor(name, image)));
  const admitted = (...images) => images.filter((image) => agent.admits(image));
  const catalog = async () => {
    const revisions = {};
    for await (const { key, revision } of it.clients.catalog.values()) revisions[key] = revision;
    return revisions;
  };

  /** The cluster hears the catalog, and its last report is stored. */
  async function exchange(edit = (report) => report) {
    for await (const { key, bytes } of it.clients.catalog.values()) cluster.nats.put(key, bytes);
    await cluster.advance(35_000);
    const report = edit(cluster.reports("status").at(-1));
    await writeRecord(records.clusterStatus, { id: report, value: { report, heardAt: it.clients.now() } }, it.clients);
  }
  async function reconcile(edit = undefined) {
    await it.reconcile();
    await exchange(edit);
  }

  beforeEach(async () => {
    cluster = new FakeCluster();
    it = await steppedPipeline(nats.connection);
    Object.assign(it.clients, { keys: pipelineKeys, now: () => cluster.clock.now() + aheadMs });
    await it.configure({ alwaysInstall: ["*"], source: { hold: 0 } });
    agent = await cluster.start("a");
    aheadMs = unitMs.d;
    for (const name of ["kept", "changed", "deleted", "back"]) await upload(name);
    await reconcile();
    await it.upload("back.yaml");
    await reconcile();
    aheadMs = 0;
  });

  test("hold up no new file, before or after the next index", async () => {
    await upload("new");
    await exchange();
    expect(admitted("new", "kept")).toEqual(["new", "kept"]);
    await reconcile();
    expect((await readRecord(records.indexPart, { source: "main", part: 0 }, it.clients)).value.paths).toContain(
      "new.yaml",
    );
    expect(admitted("new", "kept")).toEqual(["new", "kept"]);
  });

  test("and one that an earlier release left below the index is signed again", async () => {
    await upload("new");
    const value = { ...(await it.entry("new.yaml")), generation: it.clients.now(), writtenAt: undefined };
    await writeRecord(records.entry, { id: value, value }, it.clients);
    await exchange();
    expect(admitted("new")).toEqual([]);
    await reconcile();
    expect(admitted("new")).toEqual(["new"]);
  });

  describe.each([
    ["says what it has heard", (report) => report],
    ["is of the first release", ({ heard, sentAt, ...report }) => report],
  ])("are passed after NATS has lost everything, with an agent that %s", (_, edit) => {
    test("by entries, indexes and settings, and then nothing more is written", async () => {
      await it.loseNats();
      it.bucket.files.delete("deleted.yaml");
      for (const [name, image] of [["changed", "other"], ["back"], ["new"]]) await upload(name, image);
      const all = ["kept", "changed", "other", "deleted", "back", "new"];
      await reconcile(edit);
      expect(admitted(...all)).toEqual(["kept", "changed", "deleted"]);
      await reconcile(edit);
      expect(admitted(...all)).toEqual(["kept", "other", "back", "new"]);

      await reconcile(edit);
      const settled = await catalog();
      await reconcile(edit);
      expect(await catalog()).toEqual(settled);

      await it.configure({ alwaysInstall: ["*"], approvedPaths: ["kept.yaml"], source: { hold: 0 } });
      await reconcile(edit);
      const { value } = await readRecord(records.clusterSettings, { cluster: "prod" }, it.clients);
      expect(cluster.reports("status").at(-1).heard.settings).toBe(value.generation);
    });
  });

  test("are passed though the cluster has no file left to show for them", async () => {
    for (const name of ["kept", "changed", "deleted"]) await it.upload(`${name}.yaml`);
    await reconcile();
    await it.loseNats();
    await upload("back");
    await reconcile();
    expect(admitted("back")).toEqual([]);
    await reconcile();
    expect(admitted("back")).toEqual(["back"]);
  });

  test("on a lifting do not undo a revocation that is made just after NATS has lost everything", async () => {
    aheadMs = unitMs.d;
    await it.revoke("kept", { lifted: true });
    await exchange();
    aheadMs = 0;
    await it.loseNats();
    await it.revoke("kept");
    await exchange();
    expect(admitted("kept", "changed")).toEqual(["changed"]);
  });

  test("are looked for in a few clusters' reports at a time, and in all by turns", async () => {
    await it.configure({ clusters: Array.from({ length: 60 }, (_, at) => ({ name: `c${at}` })) });
    const turns = [];
    for (aheadMs of [0, unitMs.m, 2 * unitMs.m]) turns.push([...(await sampleReports(it.clients)).keys()]);
    expect([Math.max(...turns.map(({ length }) => length)), new Set(turns.flat()).size]).toEqual([25, 60]);
  });
});
