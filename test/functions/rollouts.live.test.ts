import { beforeEach, describe, expect, test } from "vitest";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { earlierVersionOf, publishStep } from "../../functions/rollouts/change.ts";
import { readRecord } from "../../functions/runtime/records.ts";
import { generateSigningKey, reportKeyOf } from "../../infra/keys/generate.ts";
import { candidateFor } from "../../rules/catalog/candidates.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { sha256, signerFrom } from "../../rules/catalog/keys.ts";
import { halted, promoted, undone } from "../../rules/catalog/steps.ts";
import { arrivalOf } from "../../rules/status/arrival.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { makeKeys } from "../support/signing.ts";
import { suiteNats } from "../support/suite-nats.ts";

const file = { source: "main", path: "a.yaml" };
const text = (version: string) => yaml(allowlist({ entry: { args: [version] } }));
const nameOf = (hash) => ["v1", "v2", "v3"].find((version) => sha256(text(version)) === hash);
const pems = {
  canary: generateSigningKey().privateKey,
  eu: generateSigningKey().privateKey,
  us: generateSigningKey().privateKey,
};
const fleet = {
  groups: [{ name: "canary" }, { name: "eu" }],
  clusters: Object.entries(pems).map(([name, pem]) => ({
    name,
    group: name === "us" ? undefined : name,
    reportKey: reportKeyOf(pem),
  })),
};
const waves = [{ groups: ["canary"], bake: "10s" }, { groups: ["eu"] }];

describeWith(["nats-server"], "rollouts, on a real catalog", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;
  let now: number;

  const upload = (version: string) => it.upload(file.path, text(version));
  const tick = () => it.drain(it.message(subjects.tick("advance-rollouts"), { version: 1 }));
  const eventsSince = (at: number) => [...new Set(it.events.slice(at).map(({ type }) => type.split(".")[2]))];

  /** As `v1 v2@0 halted`: what every wave has, each candidate with its wave, and what stands. */
  async function state() {
    const { content, candidates = [], undone, refusal } = await it.entry(file.path);
    const parts = [
      nameOf(content?.upload.sha256) ?? "none",
      ...candidates.map((it) => `${nameOf(it.content.upload.sha256)}@${it.wave}`),
    ];
    const marks = [
      candidates.at(-1)?.halt && "halted",
      undone && `undone:${nameOf(undone.sha256)}`,
      refusal && "refused",
    ];
    return [...parts, ...marks.filter(Boolean)].join(" ");
  }

  /** What a command does, and then the workers. */
  async function step(decide) {
    const result = await publishStep(file, (entry) => decide(entry, { by: "ops", reason: "", at: now }), it.clients);
    await it.drain();
    return typeof result === "string" ? result : state();
  }
  const promote = (wave, force?) =>
    step((entry, author) => promoted(entry, { wave, groups: ["canary", "eu", ""].slice(0, wave + 1), force }, author));
  const undo = (force?) =>
    step(async (entry, author) => {
      const firstWave = it.clients.config.sources[0].waves[0]?.groups;
      return undone(entry, { earlier: await earlierVersionOf(entry, it.clients), firstWave, force }, author);
    });

  async function report(cluster: string, version: string, fields = {}, holds = []) {
    const { generation } = await it.entry(file.path);
    const files = [
      { ...file, phase: "Installed", generation, installed: { generation, sha256: sha256(text(version)) }, ...fields },
    ];
    const follows = [{ source: "main", path: "", below: true }];
    const status = { cluster, generation: ++now, shard: 0, shards: 1, follows, files, holds, signers: [] };
    await it.drain({
      subject: subjects.reports(cluster, "status"),
      data: sign(reportTypes.status, status, signerFrom(pems[cluster], "")),
    });
  }
  const objecting = (version: string) => ({
    objection: { sha256: sha256(text(version)), why: "it would refuse DaemonSet a/b" },
  });

  const fleetView = async () =>
    new FleetView({ ...(await new FleetReader(nats.connection, it.clients.config, it.clients.keys.root).read()), now });
  async function arrival(options = {}) {
    const view = await fleetView();
    return arrivalOf(view.status().files, view, options).outcome;
  }

  /** Every cluster has the first version, from before the source had waves. */
  beforeEach(async () => {
    now = Date.now();
    it = await steppedPipeline(nats.connection, fleet);
    it.clients.now = () => now;
    await upload("v1");
    await it.configure({ ...fleet, source: { waves } });
    await it.reconcile();
    for (const cluster of Object.keys(pems)) await report(cluster, "v1");
  });

  test("each cluster's settings name its wave", async () => {
    const waveOf = async (cluster) => (await readRecord(records.clusterSettings, { cluster }, it.clients)).value.waves;
    expect([await waveOf("canary"), await waveOf("eu"), await waveOf("us")]).toEqual([
      { main: "canary" },
      { main: "eu" },
      { main: "" },
    ]);
  });

  test("a version bakes once its wave has it, waits for a person where there is no bake, and ends with the last wave", async () => {
    await upload("v2");
    now += 60_000;
    await tick();
    await report("canary", "v2");
    now += 9999;
    await tick();
    expect(await state()).toBe("v1 v2@0");
    now += 1;
    await tick();
    expect(await state()).toBe("v1 v2@1");

    for (const cluster of ["canary", "eu"]) await report(cluster, "v2");
    await report("us", "v1");
    now += 60_000;
    await tick();
    expect([await state(), await arrival(), await promote(2)]).toEqual(["v1 v2@1", "waiting", "v1 v2@2"]);
    await report("us", "v2");
    expect(await state()).toBe("v2");
  });

  test("a silent cluster keeps its wave from moving on, unless that is the last", async () => {
    await upload("v2");
    await report("canary", "v2");
    now += unitMs.h;
    await tick();
    expect(await state()).toBe("v1 v2@0");
    expect(await promote(2)).toBe("v2");
  });

  test("an objection from any wave halts it, and it stays halted when that has gone", async () => {
    await upload("v2");
    await report("canary", "v2");
    await report("us", "v1", objecting("v2"));
    expect([await state(), await arrival()]).toEqual(["v1 v2@0 halted", "halted"]);
    expect(it.events.at(-1)).toMatchObject({
      type: "io.hallpass.halted.v1",
      data: { by: "hallpass", reason: expect.stringContaining("us objects") },
    });
    await report("us", "v1");
    now += 20_000;
    await tick();
    expect(await state()).toBe("v1 v2@0 halted");
  });

  test("an objection to another version, or to one that is forced, halts nothing", async () => {
    await upload("v2");
    await report("us", "v1", objecting("v3"));
    await promote(1, true);
    await report("us", "v1", objecting("v2"));
    expect(await state()).toBe("v1 v2@1");
  });

  test.each([
    ["a newer version", text("v3"), "v1 v2@1 v3@0"],
    ["the version before", text("v1"), "v1"],
    ["the same bytes", text("v2"), "v1 v2@1 halted"],
    ["a faulty file", "bad: [", "v1 v2@1 halted refused"],
    ["a deletion", undefined, "none"],
  ])("during a halted rollout, %s", async (_, content, expected) => {
    await upload("v2");
    await promote(1);
    await step(halted);
    await it.upload(file.path, content);
    await it.reconcile();
    expect(await state()).toBe(expected);
  });

  test("a halt outlasts another upload and its revert", async () => {
    await upload("v2");
    await promote(1);
    await step(halted);
    for (const version of ["v3", "v2"]) await upload(version);
    expect(await state()).toBe("v1 v2@1 halted");
  });

  test.each([
    ["merged", [{ groups: ["canary", "eu"] }], ["v2", "v2", "v1"]],
    ["reordered", [{ groups: ["eu"] }, { groups: ["canary"] }], ["v2", "v2", "v1"]],
    ["cut short", [{ groups: ["canary"] }], ["v2", "v1", "v1"]],
  ])("waves that are %s give a halted version to no other cluster", async (_, edited, expected) => {
    await upload("v2");
    await promote(1);
    await step(halted);
    await it.configure({ ...fleet, source: { waves: edited } });
    await it.reconcile();
    const entry = await it.entry(file.path);
    const versionIn = async (cluster) => {
      const { value: settings } = await readRecord(records.clusterSettings, { cluster }, it.clients);
      return nameOf((candidateFor(entry, settings) ?? entry).content.upload.sha256);
    };
    expect(await Promise.all(Object.keys(pems).map(versionIn))).toEqual(expected);
  });

  test("a group that joins the first wave gets the version before any later one does", async () => {
    await upload("v2");
    await it.configure({ ...fleet, source: { waves: [{ groups: ["eu"] }, { groups: ["canary"] }] } });
    await report("canary", "v2");
    expect((await it.entry(file.path)).candidates).toMatchObject([{ groups: ["canary", "eu"], wave: 0 }]);
  });

  test("the expiry of each wave's version is told of", async () => {
    const expiring = (days) =>
      yaml(allowlist({ annotations: { "hallpass.io/expires": new Date(now + days * unitMs.d).toISOString() } }));
    await it.upload(file.path, expiring(2));
    await promote("all");
    await it.upload(file.path, expiring(5));
    await it.reconcile();
    const events = it.events.filter(({ type }) => type.includes("expiring"));
    expect([(await fleetView()).status().expiring.length, events.length]).toEqual([2, 2]);
  });

  describe("a file that goes and returns", () => {
    test.each([
      ["a halt", () => step(halted), "v1 v2@0 halted"],
      ["an undo", undo, "v1 undone:v2"],
    ])("keeps %s, though NATS loses everything meanwhile", async (_, act, expected) => {
      await upload("v2");
      await act();
      await it.upload(file.path);
      await it.loseNats();
      await it.reconcile();
      expect(await state()).toBe("none");
      await upload("v2");
      expect(await state()).toBe(expected);
    });

    test("starts afresh with other bytes, or after a removal's time", async () => {
      await upload("v2");
      await step(halted);
      await it.upload(file.path);
      await upload("v3");
      expect(await state()).toBe("none v3@0");
      await step(halted);
      await it.upload(file.path);
      now += 31 * unitMs.d;
      for (const _ of [1, 2]) await it.reconcile();
      expect(await it.entry(file.path)).toBeUndefined();
      await upload("v3");
      expect(await state()).toBe("none v3@0");
    });

    test("brings back nothing that passed only other trust settings", async () => {
      await upload("v2");
      await step(halted);
      await it.upload(file.path);
      await it.configure({ ...fleet, source: { waves, uncheckedDigests: "refuse" } });
      await upload("v2");
      expect(await state()).toBe("none v2@0 halted");
    });
  });

  test("a deleted file that returns as it was goes to every wave, and any other to the first", async () => {
    for (const [version, expected] of [
      ["v1", "v1"],
      ["v2", "none v2@0"],
    ]) {
      await it.upload(file.path);
      await upload(version);
      expect(await state()).toBe(expected);
    }
  });

  test("a version too large to roll out beside the one before is refused", async () => {
    const large = (mark: string) =>
      yaml(allowlist({ entry: { args: Array.from({ length: 400 }, () => mark.repeat(1000)) } }));
    await it.upload(file.path, large("a"));
    await promote("all");
    await it.upload(file.path, large("b"));
    expect(await it.entry(file.path)).toMatchObject({
      content: {},
      refusal: { problems: [{ message: expect.stringContaining("too large") }] },
    });
  });

  test("once the source has no waves a rollout ends, unless it is halted", async () => {
    await upload("v2");
    await step(halted);
    await it.configure(fleet);
    await it.reconcile();
    await upload("v2");
    expect([await state(), await promote(0)]).toEqual(["v1 v2@0 halted", "v1 v2@0"]);
    await it.reconcile();
    expect(await state()).toBe("v2");
  });

  test.each([
    [{ uncheckedDigests: "refuse" }, "v1 v2@0"],
    [{ admitImagesBy: "digest" }, "none refused"],
  ])("new trust settings apply to every version (%j)", async (source, expected) => {
    await upload("v2");
    await it.configure({ ...fleet, source: { waves, ...source } });
    await it.reconcile();
    expect(await state()).toBe(expected);
  });

  describe("after a stolen key", () => {
    async function replaceKey() {
      it.clients.keys = makeKeys({ root: it.clients.keys.pems.root, generation: 2 });
      await it.reconcile();
    }

    test.each([
      ["what every wave had goes to all of them again", () => promote("all"), "v2"],
      ["a halt stands", () => step(halted), "none v2@0 halted"],
      ["an undone version stays away", undo, "none undone:v2"],
    ])("%s", async (_, act, expected) => {
      await upload("v2");
      await act();
      await replaceKey();
      expect(await state()).toBe(expected);
    });

    test("no document is taken from what it signed", async () => {
      const entry = await it.entry(file.path);
      const forged = { ...entry, content: { ...entry.content, documents: [{ kind: "X", name: "forged", body: {} }] } };
      await it.overwrite(records.entry.key(file), sign(records.entry, forged, it.clients.keys.signer));
      await replaceKey();
      expect((await it.entry(file.path)).content.documents).toEqual(entry.content.documents);
    });
  });

  test.each([
    ["the next promotion", tick],
    ["the next reconcile", () => report("canary", "v1")],
  ])("an undo that a backup of NATS lacks is not buried by %s", async (_, first) => {
    await upload("v2");
    await report("canary", "v2");
    const { bytes } = await it.clients.catalog.get(records.entry.key(file));
    now += 1000;
    await undo();
    await report("eu", "v1");
    now += 20_000;
    await it.overwrite(records.entry.key(file), bytes);
    await first();
    await it.reconcile();
    expect(await state()).toBe("v1 undone:v2");
  });

  describe("an undo", () => {
    test("needs no bucket, drops every candidate, and stands against the same bytes", async () => {
      await upload("v2");
      await promote(1);
      await upload("v3");
      const from = it.events.length;
      it.bucket.isDown = true;
      expect([await undo(), eventsSince(from)]).toEqual(["v1 undone:v3", ["undone", "published"]]);
      it.bucket.isDown = false;
      await upload("v3");
      await it.reconcile();
      expect([await state(), await undo()]).toEqual(["v1 undone:v3", "v1 v3@0"]);
    });

    test("of a finished rollout goes to every wave at once", async () => {
      await upload("v2");
      await promote("all");
      expect(await undo()).toBe("v1 undone:v2");
      await upload("v3");
      expect(await state()).toBe("v1 v3@0");
    });

    test("cannot send a version that was undone to every wave, once the file is put right", async () => {
      await upload("v2");
      await undo();
      await upload("v1");
      expect([await undo(), await state()]).toEqual([expect.stringContaining("no earlier version"), "v1"]);
    });

    test("after a refused upload must be forced", async () => {
      await upload("v2");
      await promote("all");
      await it.upload(file.path, "bad: [");
      expect([await undo(), await undo(true)]).toEqual([expect.stringContaining("--force"), "v1 undone:v2 refused"]);
    });

    test("brings back nothing under trust settings that the entry has yet to meet", async () => {
      await upload("v2");
      await promote("all");
      const workers = { hash: "", loadedAt: now, seenAt: now, trust: { main: "new" } };
      await (await readRecord(records.workerSettings, undefined, it.clients)).write(workers);
      expect(await undo()).toContain("no earlier version");
    });

    test("still has the earlier version once a new key has signed the catalog", async () => {
      await upload("v2");
      await promote("all");
      const { root, pipeline } = it.clients.keys.pems;
      it.clients.keys = makeKeys({ root, generation: 2, alsoTrust: [pipeline.publicKey] });
      await it.reconcile();
      const { keyId } = await readRecord(records.earlierVersion, file, it.clients);
      expect([keyId, await undo()]).toEqual([it.clients.keys.signer.keyId, "v1 undone:v2"]);
    });

    test("goes back and forth in a source with no waves", async () => {
      await it.configure(fleet);
      await upload("v2");
      expect([await undo(), await undo(), await undo()]).toEqual(["v1 undone:v2", "v2", "v1 undone:v2"]);
    });

    test("of a file's first version removes it, and for longer than a removal is kept", async () => {
      await it.upload(file.path);
      await upload("v2");
      expect(await undo()).toBe("none undone:v2");
      now += 40 * unitMs.d;
      await it.reconcile();
      await it.reconcile();
      expect(await state()).toBe("none undone:v2");
    });

    test("brings back nothing that passed only other trust settings", async () => {
      await upload("v2");
      await promote("all");
      await it.configure({ ...fleet, source: { waves, uncheckedDigests: "refuse" } });
      await it.reconcile();
      expect(await undo()).toContain("no earlier version");
    });
  });

  describe("after NATS has lost everything", () => {
    test.each([
      ["a rollout", () => promote(1), "v1 v2@1"],
      ["a halt", () => step(halted), "v1 v2@0 halted"],
      ["an undo", undo, "v1 undone:v2"],
      ["a finished rollout", () => promote("all"), "v2"],
    ])("%s stands, and nothing is published before that is known", async (_, act, expected) => {
      await upload("v2");
      await act();
      const { generation } = await it.entry(file.path);
      await it.loseNats();
      await upload("v2");
      expect(await it.entry(file.path)).toBeUndefined();
      await it.reconcile();
      expect([await state(), (await it.entry(file.path)).generation > generation]).toEqual([expected, true]);
    });

    test("a file that was there before its source had waves does not start over", async () => {
      await it.loseNats();
      it.bucket.files.set(file.path, text("v2"));
      await it.reconcile();
      expect(await state()).toBe("v1 v2@0");
    });

    test("an undo in a source with no waves stands until another upload, and then no longer", async () => {
      await it.configure(fleet);
      await upload("v2");
      await undo();
      const states = [];
      for (const version of ["v2", "v3", "v2"]) {
        await upload(version);
        await it.loseNats();
        await it.reconcile();
        states.push(await state());
      }
      expect(states).toEqual(["v1 undone:v2", "v3", "v2"]);
    });

    test("nothing is published while the archive is down", async () => {
      await upload("v2");
      await it.loseNats();
      it.archive.isDown = true;
      await expect(it.reconcile()).rejects.toThrow();
      await it.drain();
      expect(await it.entry(file.path)).toBeUndefined();
    });

    test("a rollout in the archive that the pipeline did not sign is not restored", async () => {
      await upload("v2");
      const [path] = [...it.archive.files.keys()]
        .filter((path) => path.startsWith("rollouts/"))
        .sort()
        .reverse();
      const { candidates, ...entry } = await it.entry(file.path);
      it.archive.files.set(
        path,
        Buffer.from(sign(records.entry, { ...entry, content: candidates[0].content }, makeKeys().signer)),
      );
      await it.loseNats();
      await it.reconcile();
      expect(await state()).toBe("none v2@0");
    });
  });

  test("a hold is announced once, and is what a wait ends with unless holds are allowed", async () => {
    const hold = {
      ...file,
      id: "1",
      generation: 1,
      cause: "replaced",
      until: now + 1000,
      allowlists: ["agent"],
      workloads: { count: 0, first: [] },
    };
    const from = it.events.length;
    for (const holds of [[{ ...hold, workloads: undefined }], [hold], [hold]]) await report("eu", "v1", {}, holds);
    expect(it.events.slice(from).filter(({ type }) => type.includes(".held."))).toHaveLength(1);
    expect(it.events.findLast(({ type }) => type.includes("holdings")).data.files).toMatchObject([
      {},
      { generation: 1, heldUntil: expect.any(String) },
    ]);
    expect([await arrival(), await arrival({ allowHolds: true })]).toEqual(["held", "done"]);
  });
});
