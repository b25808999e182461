import { mkdirSync, renameSync, rmSync } from "node:fs";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { FolderBucket } from "../../clients/buckets/folder.ts";
import { listSource } from "../../functions/reconcile/listing.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { Scratch } from "../support/scratch.ts";
import { suiteNats } from "../support/suite-nats.ts";

const file = (name) => yaml(allowlist({ name }));

describeWith(["nats-server"], "telling an emptied source from a deleted file", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;
  const source = () => it.clients.sources.get("main");
  const isListedAsEmptied = async () => (await listSource(source(), it.clients)).emptied === true;
  const hint = (name) => it.hint(`${name}.yaml`);
  async function upload(...names) {
    for (const name of names) await it.upload(`${name}.yaml`, file(name));
  }
  const flags = (...names) =>
    Promise.all(names.map(async (name) => (await it.entry(`${name}.yaml`)).removal.emptied === true));

  beforeEach(async () => {
    it = await steppedPipeline(nats.connection);
  });

  test("files that are deleted one at a time are ordinary deletions, down to the last", async () => {
    await it.reconcile();
    await upload("a", "b");
    for (const name of ["a", "b"]) await it.upload(`${name}.yaml`);
    expect([await flags("a", "b"), await isListedAsEmptied()]).toEqual([[false, false], false]);
  });

  test("several files that go while one stays are ordinary deletions", async () => {
    await upload("a", "b", "c");
    for (const name of ["a", "b"]) it.bucket.files.delete(`${name}.yaml`);
    await it.reconcile();
    expect(await flags("a", "b")).toEqual([false, false]);
  });

  test("each file of an emptying says so, also on another worker and after a new file has come", async () => {
    await upload("a", "b", "c");
    it.bucket.files.clear();
    it.bucket.files.set("README.md", "");
    await it.drain(hint("a"));
    await it.drain(hint("b"));
    expect(await isListedAsEmptied()).toBe(true);
    await it.configure({});
    await upload("new");
    await it.reconcile();
    expect(await flags("a", "b", "c")).toEqual([true, true, true]);

    await it.upload("new.yaml");
    expect([await flags("new"), await isListedAsEmptied()]).toEqual([[false], false]);
  });

  test("the last file says so if another worker removes the rest while it counts them", async () => {
    await upload("a", "b");
    it.bucket.files.clear();
    const { values } = it.clients.catalog;
    it.clients.catalog.values = async function* (filter) {
      it.clients.catalog.values = values;
      await it.drain(hint("a"));
      yield* values(filter);
    };
    await it.drain(hint("b"));
    expect(await flags("a", "b")).toEqual([true, true]);
  });

  test.each(["a notification", "reconcile"])("an emptying that %s finds half done counts whole", async (finder) => {
    await upload("a", "b", "c");
    await it.reconcile();
    it.bucket.files.delete("a.yaml");
    const list = it.bucket.list.bind(it.bucket);
    it.bucket.list = () => list().finally(() => it.bucket.files.clear());
    if (finder === "reconcile") expect(await isListedAsEmptied()).toBe(true);
    await it.drain(hint("a"), hint("b"), hint("c"));
    expect(await flags("a", "b", "c")).toEqual([true, true, true]);
  });

  test.each([{ url: "s3://other" }, { endpoint: "http://127.0.0.1:2" }])(
    "a lone file says so when a restart changes the source to %o",
    async (changed) => {
      await upload("a");
      await it.configure({ source: changed });
      it.bucket.files.clear();
      await it.reconcile();
      expect([await flags("a"), await isListedAsEmptied()]).toEqual([[true], true]);
    },
  );

  test("a lone file says so when its folder is replaced, and not when it is deleted from the new one", async () => {
    const scratch = new Scratch();
    onTestFinished(() => scratch.remove());
    source().bucket = new FolderBucket(scratch.path("bucket"));
    scratch.write("bucket/a.yaml", file("a"));
    await it.drain(hint("a"));
    rmSync(scratch.path("bucket"), { recursive: true });
    mkdirSync(scratch.path("bucket"));
    await it.drain(hint("a"));
    expect(await flags("a")).toEqual([true]);

    scratch.write("bucket/a.yaml", file("a"));
    await it.drain(hint("a"));
    renameSync(scratch.path("bucket/a.yaml"), scratch.path("a.yaml"));
    await it.drain(hint("a"));
    expect(await flags("a")).toEqual([false]);
  });

  test("after NATS has lost everything too, the listing says so until there is a file", async () => {
    await upload("a");
    await it.loseNats();
    it.bucket.files.clear();
    await it.reconcile();
    await it.drain(hint("a"));
    expect([await flags("a"), await isListedAsEmptied()]).toEqual([[true], true]);
    await upload("a");
    expect(await isListedAsEmptied()).toBe(false);
  });
});
