import { beforeEach, describe, expect, test } from "vitest";
import { sign, verify } from "../../rules/catalog/envelope.ts";
import { allowlistNames } from "../../rules/sync/content.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { removalRetentionMs, verdictType } from "../../schemas/records/catalog.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { makeKeys } from "../support/signing.ts";
import { suiteNats } from "../support/suite-nats.ts";

const file = (name) => yaml(allowlist({ name }));
const keyOf = (path) => records.entry.key({ source: "main", path });

describeWith(["nats-server"], "the functions, on a real catalog", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;
  const stored = async (type, key) =>
    verify(type, (await it.clients.catalog.get(key)).bytes, it.clients.keys.keyring).value;
  const index = () => stored(records.indexPart, "index.main.0");

  beforeEach(async () => {
    it = await steppedPipeline(nats.connection);
  });

  describe("verify-upload and publish", () => {
    test("a generation is the time, or the previous one plus 1", async () => {
      const generations = [];
      for (const [at, time] of [5000, 5000, 10, 9000].entries()) {
        it.clients.now = () => time;
        await it.upload("a.yaml", file(`v${at}`));
        generations.push((await it.entry("a.yaml")).generation);
      }
      expect(generations).toEqual([5000, 5001, 5002, 9000]);
    });

    test.each([file("a"), "bad: [", undefined])("a repeated event changes nothing (%#)", async (text) => {
      await it.upload("a.yaml", text);
      const first = await it.entry("a.yaml");
      await it.upload("a.yaml", text);
      expect([await it.entry("a.yaml")]).toEqual([expect.objectContaining(first)]);
    });

    test("a refusal keeps the last good version, and a removal is remembered", async () => {
      await it.upload("a.yaml", file("good"));
      await it.upload("a.yaml", "bad: [");
      expect(await it.entry("a.yaml")).toMatchObject({
        content: { documents: [{ name: "good" }] },
        refusal: { problems: [{ line: 1 }] },
      });

      await it.upload("a.yaml");
      const { generation } = await it.entry("a.yaml");
      await it.upload("a.yaml", "bad: [");
      const entry = await it.entry("a.yaml");
      expect([entry.content, entry.removal]).toMatchObject([
        undefined,
        { generation, reason: "deleted", names: ["good"] },
      ]);
    });

    test("the largest file that verifies fits in a message", async () => {
      await it.upload("a.yaml", JSON.stringify(allowlist({ entry: { args: ["x".repeat(523_000)] } })));
      await it.upload("a.yaml", yaml(...Array(100).fill(allowlist({ name: "é".repeat(300), ["é".repeat(300)]: 1 }))));
      expect(await it.entry("a.yaml")).toMatchObject({ content: {}, refusal: {} });
    });

    test("a slow verdict does not overtake a newer one", async () => {
      it.bucket.files.set("a.yaml", file("old"));
      await it.deliver(it.hint("a.yaml"));
      const slow = it.queue.pop();
      await it.upload("a.yaml", file("new"));
      await it.drain(slow);
      expect(allowlistNames(await it.entry("a.yaml"))).toEqual(["new"]);
    });

    test("nor does one that is overtaken between its check and its write", async () => {
      const { put } = it.clients.catalog;
      it.clients.catalog.put = async (...args) => {
        it.clients.catalog.put = put;
        await it.upload("a.yaml", file("new"));
        const wasWritten = await put(...args);
        expect(wasWritten).toBe(false);
        return wasWritten;
      };
      await it.upload("a.yaml", file("old"));
      expect(allowlistNames(await it.entry("a.yaml"))).toEqual(["new"]);
    });

    test("a change that is undone during its own publication does not stick", async () => {
      await it.upload("a.yaml", file("first"));
      const { put } = it.clients.catalog;
      it.clients.catalog.put = async (...args) => {
        it.clients.catalog.put = put;
        await it.upload("a.yaml", file("first"));
        return put(...args);
      };
      await it.upload("a.yaml", file("second"));
      expect(allowlistNames(await it.entry("a.yaml"))).toEqual(["first"]);
    });

    test("a verdict that no pipeline key signed is not published", async () => {
      it.bucket.files.set("a.yaml", file("a"));
      await it.deliver(it.hint("a.yaml"));
      const { value } = verify(verdictType, it.queue.pop().data, it.clients.keys.keyring);
      const forged = { subject: subjects.verdicts, data: sign(verdictType, value, makeKeys().signer) };
      await expect(it.deliver(forged)).rejects.toMatchObject({ code: "untrusted" });
      expect(await it.entry("a.yaml")).toBeUndefined();
    });

    test("nor is one made under earlier trust settings", async () => {
      it.bucket.files.set("a.yaml", file("a"));
      await it.deliver(it.hint("a.yaml"));
      await it.configure({ source: { kinds: [] } });
      await it.drain();
      expect(await it.entry("a.yaml")).toBeUndefined();
    });

    test.each([
      "ObjectRemoved:Delete",
      "LifecycleExpiration:Delete",
      "s3:ObjectCreated:PutTagging",
      "s3:ObjectCreated:Put",
    ])("%s, with no size and an old sequencer, changes nothing unless the bucket has changed", async (eventName) => {
      const object = { key: "team/a.yaml", versionId: "old", sequencer: "0" };
      const event = it.message(subjects.s3Events, {
        Records: [{ eventVersion: "2.1", eventName, s3: { bucket: { name: "main" }, object } }],
      });
      await it.upload("a.yaml", file("a"));
      const before = await it.entry("a.yaml");
      await it.drain(event);
      expect(await it.entry("a.yaml")).toEqual(before);
      it.bucket.files.delete("a.yaml");
      await it.drain(event);
      expect((await it.entry("a.yaml")).removal.reason).toBe("deleted");
    });

    test("an S3 event counts only for a document in a configured bucket and folder", async () => {
      const record = (name, key, eventVersion = "2.9") => ({ eventVersion, s3: { bucket: { name }, object: { key } } });
      const others = [record("other", "team/a.yaml"), record("main", "elsewhere/a.yaml"), record("main", "team/a.txt")];
      await it.drain(
        it.message(subjects.s3Events, { Event: "s3:TestEvent" }),
        it.message(subjects.s3Events, { Records: others }),
      );
      expect(it.bucket.calls).toBe(0);

      it.bucket.files.set("a b/c.YAML", file("a"));
      await it.drain(it.message(subjects.s3Events, { Records: [record("main", "team%2Fa+b%2Fc.YAML")] }));
      expect(allowlistNames(await it.entry("a b/c.YAML"))).toEqual(["a"]);
      await expect(
        it.deliver(it.message(subjects.s3Events, { Records: [record("main", "a", "3.0")] })),
      ).rejects.toMatchObject({ code: "invalid" });
    });
  });

  describe("reconcile", () => {
    test("finds what events missed, and signs an index with refused files in it", async () => {
      await it.upload("gone.yaml", file("gone"));
      it.bucket.files.delete("gone.yaml");
      it.bucket.files.set("new.yaml", file("new")).set("bad.yaml", "[").set("README.md", "");

      await it.reconcile();

      expect([allowlistNames(await it.entry("new.yaml")), (await it.entry("gone.yaml")).removal.reason]).toEqual([
        ["new"],
        "deleted",
      ]);
      expect((await index()).paths).toEqual(["bad.yaml", "new.yaml"]);
      expect(await stored(records.clusterSettings, "clusters.prod")).toMatchObject({ approvedPaths: [["gke://*"]] });
    });

    test("costs one listing and no write when nothing has changed", async () => {
      it.bucket.files.set("a.yaml", file("a")).set("bad.yaml", "[");
      await it.upload("gone.yaml");
      await it.reconcile();
      it.bucket.calls = 0;
      it.clients.catalog.put = () => expect.unreachable();
      await it.reconcile();
      expect(it.bucket.calls).toBe(1);
    });

    test("hints that it repeats during a backlog cost the bucket nothing", async () => {
      it.bucket.files.set("a.yaml", file("a"));
      for (const _ of [1, 2]) await it.deliver(it.message(subjects.tick("reconcile"), { version: 1 }));
      const repeat = it.queue.pop();
      await it.drain();
      it.bucket.calls = 0;
      await it.drain(repeat);
      expect([it.bucket.calls, allowlistNames(await it.entry("a.yaml"))]).toEqual([0, ["a"]]);
    });

    test("removes nothing, and signs no index, when the listing fails", async () => {
      await it.upload("a.yaml", file("a"));
      it.bucket.isDown = true;
      await expect(it.reconcile()).rejects.toThrow("the bucket is down");
      expect([it.queue, (await it.clients.catalog.get("index.main.0")).bytes]).toEqual([[], undefined]);
    });

    test("rewrites every value that does not verify", async () => {
      it.bucket.files.set("a.yaml", file("a")).set("b.yaml", file("b"));
      await it.reconcile();
      await it.overwrite(keyOf("b.yaml"), (await it.clients.catalog.get(keyOf("a.yaml"))).bytes);
      for (const key of [
        "keys",
        "clusters.prod",
        "index.main.0",
        "index.main.1",
        keyOf("a.yaml"),
        keyOf("never.yaml"),
        "files.main.=61",
      ]) {
        await it.overwrite(key, Buffer.from('{"stream":"junk"}'));
      }

      await it.reconcile();

      for await (const { key, bytes } of it.clients.catalog.values())
        expect(Buffer.from(bytes).toString(), key).not.toContain("junk");
      expect([await it.entry("a.yaml"), await it.entry("b.yaml")].map(allowlistNames)).toEqual([["a"], ["b"]]);
    });

    test("verifies the last good version again when trust settings change, and removes it if it fails", async () => {
      await it.upload("stale.yaml", file("a"));
      await it.upload("stale.yaml", "[");
      await it.upload("good.yaml", file("b"));

      it.clients.sources.get("main").trustHash = "changed, and still satisfied";
      await it.reconcile();
      expect(await it.entry("stale.yaml")).toMatchObject({
        trust: "changed, and still satisfied",
        content: {},
        refusal: {},
      });

      await it.configure({ source: { kinds: [] } });
      await it.reconcile();
      for (const entry of [await it.entry("stale.yaml"), await it.entry("good.yaml")]) {
        expect([entry.content, entry.removal.reason]).toEqual([undefined, "untrusted"]);
      }
    });

    test("signs everything again with a new key, and stops a worker that has the old list", async () => {
      await it.upload("stale.yaml", file("a"));
      await it.upload("stale.yaml", "[");
      await it.reconcile();
      const old = it.clients.keys;
      const { root, pipeline } = old.pems;

      it.clients.keys = makeKeys({ root, generation: 2, alsoTrust: [pipeline.publicKey] });
      await it.reconcile();
      it.clients.keys.keyring.delete(old.signer.keyId);
      expect([allowlistNames(await it.entry("stale.yaml")), (await index()).paths]).toEqual([["a"], ["stale.yaml"]]);

      it.clients.keys = old;
      await expect(it.reconcile()).rejects.toThrow("newer key list");
    });

    test("reissues an entry that a slow clock dated before an index which omits it", async () => {
      it.clients.now = () => 5000;
      await it.reconcile();
      await it.upload("a.yaml", file("a"));
      const misdated = { ...(await it.entry("a.yaml")), generation: 4000 };
      await it.overwrite(keyOf("a.yaml"), sign(records.entry, misdated, it.clients.keys.signer));
      it.clients.now = () => 6000;
      await it.deliver(it.message(subjects.tick("reconcile"), { version: 1 }));
      it.queue.length = 0;
      await it.reconcile();
      expect((await it.entry("a.yaml")).generation).toBe(6000);
    });

    test("forgets a removal after a month, but not a file written since", async () => {
      await it.upload("a.yaml");
      const { revision } = await it.clients.catalog.get(keyOf("a.yaml"));
      await it.upload("a.yaml", file("a"));
      await it.upload("gone.yaml");
      await it.clients.catalog.forget(keyOf("a.yaml"), revision);
      expect(allowlistNames(await it.entry("a.yaml"))).toEqual(["a"]);

      it.clients.now = () => Date.now() + removalRetentionMs + 1;
      await it.reconcile();
      expect([allowlistNames(await it.entry("a.yaml")), await it.entry("gone.yaml")]).toEqual([["a"], undefined]);
    });
  });
});
