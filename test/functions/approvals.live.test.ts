import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { describeFiles } from "../../cli/fleet/status-text.ts";
import { writeRecord } from "../../functions/runtime/records.ts";
import { statusAt } from "../../rules/archive/past.ts";
import { describeEvent } from "../../rules/events/describe.ts";
import { arrivalOf } from "../../rules/status/arrival.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { StatusMatrix } from "../../rules/status/matrix.ts";
import { originOf } from "../../rules/sync/content.ts";
import { records } from "../../schemas/nats/records.ts";
import { approver } from "../support/approvers.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";
import { signedSource, textOf } from "../support/signed-source.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "named approvers, on a real catalog", () => {
  const [nats, scratch] = [suiteNats(), new Scratch()];
  const [alice, bob] = [approver("alice"), approver("bob")];
  const keyOf = ({ name, pem }) => ({ name, key: scratch.write(`${name}.pub`, pem) });
  const release = { name: "release", identity: workflow, issuer };
  const signed = (by, version) => by.sign(textOf(version));
  let sigstore: Awaited<ReturnType<typeof mockSigstore>>;
  let it: Awaited<ReturnType<typeof signedSource>>;

  const released = async (version, options?) => JSON.stringify(await sigstore.signFile(textOf(version), options));
  const settings = (source = {}, root = sigstore.json) => ({
    source: { signedBy: [keyOf(alice), keyOf(bob), release], approvals: 2, ...source },
    trustedRoot: scratch.write("root.json", JSON.stringify(root)),
  });
  const read = () => new FleetReader(nats.connection, it.clients.config, it.clients.keys.root).read();
  const lastEvent = (name) => it.events.findLast(({ type }) => type === `io.hallpass.${name}.v1`);
  async function withTheBucketDown(...changes) {
    await it.configure(settings(...changes));
    it.bucket.isDown = true;
    await expect(it.reconcile()).rejects.toThrow("the bucket is down");
    it.bucket.isDown = false;
    return it.state();
  }

  beforeAll(async () => {
    sigstore = await mockSigstore();
  });
  beforeEach(async () => {
    it = await signedSource(nats.connection, settings());
  });
  afterAll(() => scratch.remove());

  test.each(["012", "021", "102", "120", "201", "210"])("a file and its signatures arrive as %s", async (order) => {
    const parts = [
      ["a.yaml", textOf("v1")],
      ["a.yaml.alice@example.com.json.sigstore.json", signed(alice, "v1")],
      ["a.yaml.sigstore.json", await released("v1")],
    ];
    const states = [];
    for (const at of order) {
      await it.upload(...parts[at]);
      states.push((await it.state()).split(" ")[0]);
    }
    expect(states).toEqual(["none", "none", "v1"]);
    const { generation } = await it.entry("a.yaml");
    await it.reconcile();
    expect((await it.entry("a.yaml")).generation).toBe(generation);
  });

  test("reconcile finds a signature whose event was lost, and takes none from a folder of the file's name", async () => {
    it.bucket.files.set("a.yaml.d/bob.sigstore.json", signed(bob, "v1"));
    await it.upload("a.yaml", textOf("v1"));
    expect(await it.addSignature("a.yaml", "alice", signed(alice, "v1"))).toBe("none waiting");
    it.bucket.files.set("a.yaml.bob.sigstore.json", signed(bob, "v1"));
    await it.reconcile();
    expect(await it.state()).toBe("v1");
  });

  test("status, the page, events and the audit trail say who approved each version, and whom it waits for", async () => {
    await it.publish("a.yaml", "v1", { alice: signed(alice, "v1"), ci: await released("v1") });
    const first = [
      { name: "alice", signedBy: alice.signer.id },
      { name: "release", signedBy: workflow, issuer },
    ];
    expect(lastEvent("published").data).toMatchObject({ signedBy: alice.signer.id, approvedBy: first });
    expect(describeEvent(lastEvent("verified"))).toContain("approved by alice and release");
    expect(originOf(await it.entry("a.yaml")).approvedBy).toEqual(["alice", "release"]);

    expect(await it.publish("a.yaml", "v2", { bob: signed(bob, "v2") })).toBe("v1 waiting");
    const second = {
      signedBy: bob.signer.id,
      approvedBy: [{ name: "bob" }],
      missingApprovals: { count: 1, from: ["alice", "release"], onlyFault: true },
    };
    expect(lastEvent("refused").data).toMatchObject({ ...second, keepsLastGood: true });
    expect(statusAt(it.events, Date.now() + 1000).grants).toMatchObject([{ approvedBy: first }]);

    const view = new FleetView(await read());
    const { files } = view.status();
    const [waits, inForce] = ["from bob, and waits for alice or release", "in force was approved by alice and release"];
    expect(files).toMatchObject([{ state: "refused", ...second, lastGoodApprovedBy: first }]);
    expect(describeFiles(files).join("\n")).toMatch(new RegExp(`awaiting approval.*${waits}.*${inForce}`, "s"));
    expect(new StatusMatrix().update(await read(), true).rows).toMatchObject([
      {
        flag: "awaiting approval",
        notes: [expect.stringContaining(waits)],
        approvals: [expect.stringContaining(inForce)],
      },
    ]);
    expect(arrivalOf(files, view, {})).toMatchObject({ outcome: "waiting", reasons: [expect.stringContaining(waits)] });
  });

  test("a file that is wrong in another way is refused, and still names its signers", async () => {
    it.bucket.files.set("a.yaml.sigstore.json", alice.sign("kind: WorkloadAllowlist"));
    await it.upload("a.yaml", "kind: WorkloadAllowlist");
    const view = new FleetView(await read());
    expect(view.status().files).toMatchObject([{ signedBy: alice.signer.id, missingApprovals: { onlyFault: false } }]);
    expect(arrivalOf(view.status().files, view, {}).outcome).toBe("refused");
  });

  test("an expired or a foreign signature leaves the last good version in force", async () => {
    await it.publish("a.yaml", "v1", { alice: signed(alice, "v1"), ci: await released("v1") });
    for (const [options, message] of [
      [{ lateMs: 3_600_000 }, "had expired"],
      [{ as: "eve@example.com" }, "not trusted: eve@example.com"],
    ]) {
      expect(await it.publish("a.yaml", "v2", { alice: signed(alice, "v2"), ci: await released("v2", options) })).toBe(
        "v1 waiting",
      );
      expect(lastEvent("refused").data.problems[1].message).toContain(message);
    }
  });

  test("a version goes at once when it loses a signer that it needs, and stays while it has enough", async () => {
    await it.publish("a.yaml", "v1", { a: signed(alice, "v1"), b: signed(bob, "v1"), ci: await released("v1") });
    const wider = { ...release, identity: "^https://github\\.com/example/.+$" };
    expect(await withTheBucketDown({ signedBy: [keyOf(bob), wider] })).toBe("v1");
    expect(await withTheBucketDown({ signedBy: [keyOf(bob), { ...release, issuer: "https://ci.example" }] })).toBe(
      "none",
    );
  });

  test("a keyless approval goes with its authority, and not with a refresh of the root", async () => {
    await it.publish("a.yaml", "v1", { alice: signed(alice, "v1"), ci: await released("v1") });
    await it.publish("a.yaml", "v2");
    const { json } = await mockSigstore();
    const certificateAuthorities = [...json.certificateAuthorities, ...sigstore.json.certificateAuthorities];
    await it.configure(settings({}, { ...sigstore.json, certificateAuthorities }));
    await it.reconcile();
    expect(await it.state()).toBe("v1 refused");
    expect(await withTheBucketDown({}, json)).toBe("none refused");
  });

  test("a higher number of approvals, or two signers under one name, applies as the file is verified again", async () => {
    await it.publish("a.yaml", "v1", { alice: signed(alice, "v1"), bob: signed(bob, "v1") });
    expect(await withTheBucketDown({ approvals: 3 })).toBe("v1");
    await it.reconcile();
    expect(await it.state()).toBe("none waiting");
    await it.configure(settings());
    await it.reconcile();
    expect(await it.state()).toBe("v1");
    await it.configure(settings({ signedBy: [keyOf(alice), { ...keyOf(bob), name: "alice" }, release] }));
    await it.reconcile();
    expect(await it.state()).toBe("none waiting");
  });

  test("one key under two names is refused, and so is a number that the keys cannot reach", async () => {
    const copy = scratch.write("copy.pub", alice.pem);
    await expect(it.configure(settings({ signedBy: [keyOf(alice), { name: "bob", key: copy }] }))).rejects.toThrow(
      "The source main, in signedBy: alice and bob are the same signer",
    );
    await expect(it.configure(settings({ signedBy: [keyOf(alice).key, copy] }))).rejects.toThrow(
      "no file could get 2 approvals from 1 different signer",
    );
  });

  test("an entry of release 0.1.0 stays in force, gains its approvals, and is then safe from replay", async () => {
    await it.configure(settings({ signedBy: [keyOf(alice).key], approvals: undefined }));
    const old = signed(alice, "v1");
    await it.publish("a.yaml", "v1", old);
    const { signatures, content, ...rest } = await it.entry("a.yaml");
    const upload = { ...content.upload, version: "etag etag", signatures: undefined, signatureSha256: "0" };
    const value = { ...rest, content: { ...content, upload, approvals: undefined } };
    await writeRecord(records.entry, { id: value, value }, it.clients);
    expect(new FleetView(await read()).status().files).toMatchObject([{ approvedBy: [{ signedBy: alice.signer.id }] }]);

    await it.reconcile();
    expect(await it.entry("a.yaml")).toMatchObject({ signatures, content: { approvals: content.approvals } });
    expect(lastEvent("removed")).toBeUndefined();
    await it.publish("a.yaml", "v2", signed(alice, "v2"));
    expect(await it.publish("a.yaml", "v1", old)).toBe("v2 replay");
  });
});
