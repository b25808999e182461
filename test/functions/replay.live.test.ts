import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { FleetReader } from "../../cli/fleet/reader.ts";
import { listValues } from "../../functions/runtime/records.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { approver, reencodings } from "../support/approvers.ts";
import { describeWith } from "../support/needs.ts";
import { randomFrom } from "../support/random.ts";
import { Scratch } from "../support/scratch.ts";
import { signedSource, textOf } from "../support/signed-source.ts";
import { makeKeys } from "../support/signing.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";
import { suiteNats } from "../support/suite-nats.ts";

describeWith(["nats-server"], "old signatures, on a real catalog", () => {
  const [nats, scratch] = [suiteNats(), new Scratch()];
  const [alice, bob, rsa] = [approver("alice"), approver("bob"), approver("rsa", "RSA")];
  const signedBy = (...people) => people.map(({ name, pem }) => ({ name, key: scratch.write(`${name}.pub`, pem) }));
  const source = { signedBy: signedBy(alice, bob, rsa) };
  const signed = (version, by = alice) => by.sign(textOf(version));
  const [s1, s2, s3] = ["v1", "v2", "v3"].map((version) => signed(version));
  let it: Awaited<ReturnType<typeof signedSource>>;

  async function reconfigure(fields, rest = {}) {
    await it.configure({ source: { ...source, ...fields }, ...rest });
    await it.reconcile();
  }
  async function loseNats() {
    await it.loseNats();
    await it.reconcile();
  }

  beforeEach(async () => {
    it = await signedSource(nats.connection, { source });
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v1");
  });
  afterAll(() => scratch.remove());

  test.each(Object.entries(reencodings(s1)))("a replaced version stays away, with its signature %s", async (_, old) => {
    await it.publish("a.yaml", "v2", s2);
    expect(await it.publish("a.yaml", "v1", old)).toBe("v2 replay");
    expect(await it.publish("b/other.yaml", "v1", { renamed: old })).toBe("none replay");
    expect(it.events.at(-1).data.problems).toMatchObject([
      { message: expect.stringContaining("alice is a replay"), remedy: expect.stringContaining("sign it again") },
    ]);
  });

  test("so does a deleted one, after its removal has been forgotten", async () => {
    expect(await it.publish("a.yaml")).toBe("none");
    expect(await it.publish("a.yaml", "v1", s1)).toBe("none replay");
    await it.publish("a.yaml");
    it.clients.now = () => Date.now() + 40 * unitMs.d;
    await it.reconcile();
    expect(await it.entry("a.yaml")).toBeUndefined();
    expect(await it.publish("a.yaml", "v1", s1)).toBe("none replay");
  });

  test("so does a keyless one", async () => {
    const sigstore = await mockSigstore();
    const trustedRoot = scratch.write("root.json", JSON.stringify(sigstore.json));
    await reconfigure({ signedBy: [{ identity: workflow, issuer }] }, { trustedRoot });
    const sign = async (version) => JSON.stringify(await sigstore.signFile(textOf(version), { timestamp: true }));
    const old = await sign("v2");
    await it.publish("a.yaml", "v2", old);
    await it.publish("a.yaml", "v3", await sign("v3"));
    const unstamped = JSON.parse(old);
    unstamped.verificationMaterial.timestampVerificationData = undefined;
    for (const replay of [old, JSON.stringify(unstamped)])
      expect(await it.publish("a.yaml", "v2", replay)).toBe("v3 replay");
    expect(await it.publish("a.yaml", "v2", await sign("v2"))).toBe("v2");
  });

  test("after NATS has lost everything, a replay is refused and the last good version is back", async () => {
    await it.publish("a.yaml", "v2", s2);
    await it.loseNats();
    for (const path of ["a.yaml", "b.yaml"]) expect(await it.publish(path, "v1", s1)).toBe("none");
    await it.reconcile();
    expect([await it.state("a.yaml"), await it.state("b.yaml")]).toEqual(["v2 replay", "none replay"]);
  });

  test.each([
    ["replaced", "v2", s2],
    ["deleted", undefined, {}],
  ])("a version that was %s while NATS had nothing is spent too", async (_, version, signature) => {
    await it.loseNats();
    it.put("a.yaml", version, signature);
    await it.reconcile();
    expect(await it.publish("b.yaml", "v1", s1)).toBe("none replay");
  });

  test("every signature that a version has had is spent with it, even one that did not count then", async () => {
    const [later, stranger] = [Array.from({ length: 50 }, () => signed("v1")), approver("stranger")];
    const foreign = signed("v1", stranger);
    for (const signature of later) await it.publish("a.yaml", "v1", { "": signature, foreign });
    expect((await it.entry("a.yaml")).signatures.length).toBeLessThan(50);
    await it.publish("a.yaml", "v2", s2);
    await reconfigure({ signedBy: signedBy(alice, stranger) });
    for (const old of [s1, later[0], later[30], later.at(-1), foreign])
      expect(await it.publish("a.yaml", "v1", old)).toBe("v2 replay");
  });

  test("a second approver cannot revive what the first approved and then replaced", async () => {
    await reconfigure({ approvals: 2 });
    expect(await it.publish("b.yaml", "v2", { alice: s2 })).toBe("none waiting");
    await it.addSignature("b.yaml", "alice");
    await it.publish("b.yaml", "v3", { alice: s3 });
    expect(await it.publish("b.yaml", "v2", { alice: s2, bob: signed("v2", bob) })).toBe("none replay");
    expect((await it.entry("b.yaml")).refusal).toMatchObject({
      approvals: [{ name: "bob" }],
      missingApprovals: { count: 1, from: ["alice", "rsa"] },
    });
    expect(await it.addSignature("b.yaml", "alice", signed("v2"))).toBe("v2");
  });

  test("a spent signature is no approval, even beside enough others", async () => {
    await it.publish("a.yaml", "v2", s2);
    expect(await it.publish("a.yaml", "v1", { "": s1, bob: signed("v1", bob) })).toBe("v1");
    expect((await it.entry("a.yaml")).content).toMatchObject({ signedBy: bob.signer.id, approvals: [{ name: "bob" }] });
    expect(await it.addSignature("a.yaml", "bob")).toBe("v1 replay");
  });

  test("a new signature takes a file back", async () => {
    await it.publish("a.yaml", "v2", s2);
    expect(await it.publish("a.yaml", "v1", signed("v1"))).toBe("v1");
    expect(await it.publish("a.yaml", "v2", s2)).toBe("v1 replay");
  });

  test("restore takes it back where signing again gives the same signature, and only this once", async () => {
    await it.publish("a.yaml", "v2", signed("v2", rsa));
    await it.publish("a.yaml", "v3", s3);
    expect(await it.restore()).toContain("was not refused as a replay");
    expect(await it.publish("a.yaml", "v2", signed("v2", rsa))).toBe("v3 replay");
    expect(await it.restore()).toBe("v2");
    expect(it.events.find(({ type }) => type === "io.hallpass.restored.v1").data).toMatchObject({ by: "ops" });
    await loseNats();
    expect(await it.state()).toBe("v2");
    await it.publish("a.yaml", "v3", signed("v3"));
    expect(await it.publish("a.yaml", "v2", signed("v2", rsa))).toBe("v3 replay");
  });

  test("an undo spends the version that it takes away, and the earlier one can be uploaded as it was", async () => {
    await it.publish("a.yaml", "v2", s2);
    expect(await it.undo()).toBe("v1");
    expect(await it.publish("b.yaml", "v2", s2)).toBe("none replay");
    await loseNats();
    expect(await it.state()).toBe("v1");
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v1");
    expect(await it.publish("a.yaml", "v2", s2)).toBe("v1 replay");
  });

  test("the version that later waves still have does not return to the first", async () => {
    await reconfigure({ waves: [{ groups: ["canary"] }] }, { groups: [{ name: "canary" }] });
    await it.publish("a.yaml", "v2", s2);
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v2 replay");
  });

  test("a mistake that was refused spends nothing", async () => {
    expect(await it.publish("a.yaml", "v2", s1)).toBe("v1 refused");
    expect(await it.publish("a.yaml", "v1")).toBe("v1 refused");
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v1");
    expect(await it.publish("b.yaml", "v1", s1)).toBe("v1");
  });

  test("a current version is promoted by a copy, through any number of folders", async () => {
    expect(await it.publish("staging/a.yaml", "v1", s1)).toBe("v1");
    await it.publish("a.yaml", "v2", s2);
    expect(await it.publish("prod/a.yaml", "v1", s1)).toBe("v1");
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v2 replay");
    for (const path of ["staging/a.yaml", "prod/a.yaml"]) expect(await it.publish(path, "v2", s2)).toBe("v2");
    expect(await it.publish("other/a.yaml", "v1", s1)).toBe("none replay");
  });

  test("a promoted copy outlives its original, NATS, a stolen key, and a slip in signedBy", async () => {
    await it.publish("prod/a.yaml", "v1", s1);
    await it.publish("a.yaml", "v2", s2);
    await loseNats();
    expect(await it.state("prod/a.yaml")).toBe("v1");
    it.clients.keys = makeKeys({ root: it.clients.keys.pems.root, generation: 2 });
    await reconfigure({});
    expect(await it.state("prod/a.yaml")).toBe("v1");
    await reconfigure({ signedBy: signedBy(bob) });
    expect(await it.state("prod/a.yaml")).toBe("none refused");
    await reconfigure({});
    expect([await it.state(), await it.state("prod/a.yaml")]).toEqual(["v2", "v1"]);
    expect(await it.publish("a.yaml", "v1", s1)).toBe("v2 replay");
  });

  test("a move to another folder works, even if the deletion is heard first and the signature follows", async () => {
    it.put("prod/a.yaml", "v1");
    it.put("other/a.yaml", "v2");
    await it.publish("a.yaml");
    expect(await it.addSignature("prod/a.yaml", "", s1)).toBe("v1");
    await it.publish("prod/a.yaml");
    for (const path of ["a.yaml", "prod/a.yaml", "other/a.yaml"])
      expect(await it.publish(path, "v1", s1)).toBe("none replay");
  });

  test("a copy that was there when a file was deleted can take up its signature only for ten minutes", async () => {
    await it.publish("old/a.yaml", "v1");
    await it.publish("a.yaml");
    it.clients.now = () => Date.now() + 11 * unitMs.m;
    expect(await it.publish("old/a.yaml", "v1", s1)).toBe("none replay");
  });

  test.each([
    ["read first", () => it.publish("prod/b.yaml", "v2", { alice: s2 })],
    ["heard of last", () => it.put("prod/b.yaml", "v2", { alice: s2 })],
  ])("a version that awaits an approval can be moved, with its copy %s", async (_, copy) => {
    await reconfigure({ approvals: 2 });
    await it.publish("pending/b.yaml", "v2", { alice: s2 });
    await copy();
    await it.publish("pending/b.yaml");
    expect(await it.addSignature("prod/b.yaml", "bob", signed("v2", bob))).toBe("v2");
  });

  test("a bulk move reads each file of one name a few times, and not once for every other", async () => {
    const folders = Array.from({ length: 20 }, (_, at) => `team-${at}`);
    for (const folder of folders) await it.publish(`${folder}/a.yaml`, "v1", signed("v1"));
    for (const folder of folders) it.put(`new/${folder}/a.yaml`, "v2");
    const reads = vi.spyOn(it.clients.catalog, "get");
    for (const folder of folders) await it.publish(`${folder}/a.yaml`);
    expect(reads.mock.calls.length).toBeLessThan(15 * folders.length);
  });

  test("a change of trust takes no version away for a replay of it that is in the bucket", async () => {
    const [waves, groups] = [[{ groups: ["canary"] }], [{ name: "canary" }]];
    await reconfigure({ waves }, { groups });
    await it.publish("a.yaml", "v2", s2);
    await it.publish("a.yaml", "v1", s1);
    await reconfigure({ waves, signedBy: signedBy(alice, bob) }, { groups });
    expect(await it.entry("a.yaml")).toMatchObject({
      content: { approvals: [{ name: "alice" }] },
      candidates: [{ wave: 0 }],
      refusal: { replayed: [expect.any(String)] },
    });
  });

  test("a deleted file's undo returns with a restore, and not with a new signature on the version that was undone", async () => {
    for (const [comeBack, state] of [
      [() => it.publish("a.yaml", "v2", signed("v2")), "v2"],
      [(old) => it.publish("a.yaml", "v2", old).then(() => it.restore()), "v1"],
    ]) {
      const old = signed("v2");
      await it.publish("a.yaml", "v1", signed("v1"));
      await it.publish("a.yaml", "v2", old);
      await it.undo();
      await it.publish("a.yaml");
      expect(await comeBack(old)).toBe(state);
    }
  });

  test("a version that was signed again while it was undone keeps that signature once it is back", async () => {
    await it.publish("a.yaml", "v2", s2);
    await it.undo();
    expect(await it.publish("a.yaml", "v2", signed("v2"))).toBe("v1");
    expect(await it.undo()).toBe("v2");
    await reconfigure({ signedBy: signedBy(alice) });
    expect(await it.state()).toBe("v2");
  });

  test("a source that was pointed at the wrong place comes back with restore", async () => {
    await it.publish("b.yaml", "v2", s2);
    const files = new Map(it.bucket.files);
    it.bucket.files.clear();
    await reconfigure({ url: "s3://main/wrong" });
    for (const [path, text] of files) it.bucket.files.set(path, text);
    await reconfigure({});
    expect([await it.state(), await it.restore(), await it.restore("b.yaml")]).toEqual(["none replay", "v1", "v2"]);
  });

  test("moving a replay does not make it good", async () => {
    await it.publish("a.yaml");
    await it.publish("a.yaml", "v1", s1);
    it.put("prod/a.yaml", "v1", s1);
    await it.publish("a.yaml");
    expect(await it.publish("prod/a.yaml", "v1", s1)).toBe("none replay");
  });

  test("a verdict that was made before a version was replaced does not bring it back", async () => {
    await it.deliver(it.hint("a.yaml"));
    const late = it.queue.pop();
    expect(late.subject).toBe(subjects.verdicts);
    await it.publish("a.yaml", "v2", s2);
    it.put("a.yaml", "v1", s1);
    await it.drain(late);
    expect(await it.state()).toBe("v2 replay");
  });

  test("while the archive is down a new version waits and says why, and a deletion does not", async () => {
    it.archive.isDown = true;
    await expect(it.publish("b.yaml", "v2", s2)).rejects.toThrow("is down");
    expect(await it.publish("b.yaml", "v2", s2)).toBe("none");
    const view = new FleetView(await new FleetReader(nats.connection, it.clients.config, it.clients.keys.root).read());
    expect(view.status().files[1]).toMatchObject({ state: "delayed", delay: expect.stringContaining("the archive") });
    await expect(it.publish("a.yaml")).rejects.toThrow("is down");
    expect(await it.state()).toBe("none");

    it.archive.isDown = false;
    expect(await it.publish("c.yaml", "v1", s1)).toBe("none replay");
    await it.reconcile();
    expect(await it.state("b.yaml")).toBe("v2");
    expect(await listValues(records.spentSignature, it.clients)).toEqual([]);
    await loseNats();
    expect(await it.publish("d.yaml", "v1", s1)).toBe("none replay");
  });

  test("a version is not replaced unless its signature could be spent", async () => {
    vi.spyOn(it.clients.state, "put").mockImplementation(async (key) => {
      if (key.startsWith("spent.")) throw new Error("no room");
      return true;
    });
    await expect(it.publish("a.yaml", "v2", s2)).rejects.toThrow("no room");
    expect(await it.state()).toBe("v1");
  });

  test.each([1, 2, 3])("whatever a bucket's writer does, only current or fresh signatures count (%i)", async (seed) => {
    const { below, oneOf } = randomFrom(seed);
    const [paths, signatures] = [["a.yaml", "b/a.yaml", "c.yaml"], [{ version: "v1", text: s1 }]];
    const [inForce, left] = [new Map([["a.yaml", signatures[0]]]), new Map()];
    let replays = 0;
    for (let step = 0; step < 40; step++) {
      const [path, action] = [oneOf(paths), below(10)];
      if (action === 0) await loseNats();
      const version = oneOf(["v1", "v2", "v3"]);
      if (action < 4) signatures.push({ version, text: signed(version) });
      const [chosen, before] = [
        action === 9 ? undefined : action < 4 ? signatures.at(-1) : oneOf(signatures),
        inForce.get(path),
      ];
      // Signing again leaves a version with two signatures, which this model does not follow.
      if (chosen && chosen !== before && chosen.version === before?.version) continue;
      const gone = left.get(chosen) ?? [];
      const counts =
        chosen === before || gone.length === 0 || (!gone.includes(path) && [...inForce.values()].includes(chosen));
      const state = await it.publish(path, chosen?.version, chosen && oneOf(Object.values(reencodings(chosen.text))));
      if (!counts) {
        expect(state).toBe(`${before?.version ?? "none"} replay`);
        // Taking the replay away again leaves no copy that a later deletion could count as a move.
        await it.publish(path, before?.version, before?.text);
        left.set(chosen, [...gone, path]);
        replays++;
        continue;
      }
      expect(state).toBe(chosen?.version ?? "none");
      if (before && before !== chosen) left.set(before, [...(left.get(before) ?? []), path]);
      inForce.set(path, chosen);
    }
    expect(replays).toBeGreaterThan(2);
  });
});
