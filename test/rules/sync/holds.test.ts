import { describe, expect, test } from "vitest";
import { isFaulty } from "../../../rules/sync/file-reports.ts";
import { allowlist, meshed, pod, sidecarAllowlist } from "../../support/objects.ts";
import { contentOf, entry, settings } from "../../support/signing.ts";
import { cluster, dependent, graceMs, live, removal, running, withInstalled } from "./planned-cluster.ts";

const revoked = (name) => new Map([[name, { from: 0, why: "was revoked" }]]);
const holding = (terms) => ({ settings: settings({ holds: [{ source: "main", ms: 1000, trust: "t1", ...terms }] }) });
const version = (generation, fields = {}, more = {}) => ({
  generation,
  content: contentOf(generation, allowlist({ name: "x", ...fields })),
  ...more,
});
const narrower = (generation, more = {}) => version(generation, { entry: { image: "other" } }, more);
const wider = (generation, more = {}) => version(generation, { criteria: { hostIPC: true } }, more);
const [agent, stranger] = [dependent({ kind: "DaemonSet" }), dependent({ kind: "DaemonSet", name: "new" })];
const upgraded = dependent({ kind: "DaemonSet" }, pod({ container: { image: "other" } }));
const noSigners = { files: [], images: {} };

/** The source holds for 1,000 ms, and the time is 100. */
function inUse(dependents = [agent]) {
  const it = withInstalled();
  it.step({ now: 100, ...running(dependents) });
  return it;
}

const mistakes = {
  deleted: (it) => it.hear(removal(100)),
  replaced: (it) => it.hear(narrower(100)),
  unapproved: (it) => it.step({ settings: settings({ generation: 2, approvedPaths: [["other/*"]] }) }),
  unrequested: (it) => it.step({ synchronizers: [live("s", ["other/*"])] }),
  rebound: (it) => it.step({ settings: settings({ generation: 2, bindings: [{ path: "*", namespaces: ["else"] }] }) }),
  untrusted(it) {
    it.step(holding({ trust: "t2", signers: noSigners }));
    return it.hear({ generation: 100, trust: "t2", refused: true, removal: { generation: 100, reason: "untrusted" } });
  },
};

describe.each(Object.entries(mistakes))("a pass that is %s", (cause, mistake) => {
  test("is held for its workload, through a restart with the catalog silent, until the source's hold is up", () => {
    const it = inUse();
    expect(mistake(it).holds).toMatchObject([{ cause, until: 1100, allowlists: ["x"], workloads: { count: 1 } }]);
    expect(it.step({ heard: new Map(), now: 1099 }).admits(agent)).toBe(true);
    const after = it.step({ now: 1100 });
    expect([after.holds, after.admits(agent)]).toEqual([[], false]);
  });

  test("goes at once if nothing depends on it", () => {
    const after = mistake(inUse([]));
    expect([after.holds, after.admits(agent)]).toEqual([[], false]);
  });

  test("is held while the workloads are not known, and then judged", () => {
    const it = inUse();
    it.step({ workloads: () => undefined });
    expect([mistake(it).admits(agent), it.step(running([])).holds]).toEqual([true, []]);
  });

  test("ends for good when it is revoked, or released", () => {
    for (const end of [() => ({ revoked: revoked("x") }), ([{ id }]) => ({ released: new Set([id]) })]) {
      const it = inUse();
      expect(it.step(end(mistake(it).holds)).holds).toEqual([]);
      expect(it.step({ revoked: new Map(), released: new Set() }).admits(agent)).toBe(false);
    }
  });
});

test("a source that leaves the configuration is held on the terms that it had", () => {
  const gone = settings({ generation: 2, sources: [], holds: [] });
  expect(inUse().step({ settings: gone }).holds).toMatchObject([{ cause: "unapproved", until: 1100 }]);
});

test("a deleted synchronizer's file is held once its grace period is over", () => {
  const it = inUse();
  expect(it.step({ synchronizers: [] }).holds).toEqual([]);
  expect(it.step({ now: 100 + graceMs }).holds).toMatchObject([{ cause: "unrequested" }]);
});

test("a release of one hold does not end a later one of the same version", () => {
  const it = inUse();
  const [{ id }] = mistakes.unrequested(it).holds;
  it.step({ released: new Set([id]) });
  it.step({ synchronizers: [live("s", ["*"])], now: 200 });
  expect(mistakes.unrequested(it).holds).toHaveLength(1);
});

describe("after a narrower upload, the old version", () => {
  test("serves only the workloads that ran on it, and the new one is Ready", () => {
    const { admits, phases } = inUse().hear(narrower(100));
    expect([admits(agent), admits(stranger), admits(upgraded), phases]).toEqual([
      true,
      false,
      true,
      { "a.yaml": "Installed" },
    ]);
  });

  test.each([
    ["DaemonSet", { kind: "Pod", name: "agent-x7", owner: { kind: "DaemonSet", name: "agent" } }, true],
    ["Deployment", { kind: "ReplicaSet", name: "agent-5d4f", owner: { kind: "Deployment", name: "agent" } }, true],
    ["Deployment", { kind: "Pod", name: "agent-5d4f-x7", owner: { kind: "ReplicaSet", name: "agent-5d4f" } }, true],
    ["CronJob", { kind: "Job", name: "agent-2900", owner: { kind: "CronJob", name: "agent" } }, true],
    ["CronJob", { kind: "Pod", name: "agent-2900-x7", owner: { kind: "Job", name: "agent-2900" } }, true],
    ["Deployment", { kind: "ReplicaSet", name: "agent-5d4f" }, false],
    ["Deployment", { kind: "Pod", name: "agent" }, false],
    ["Deployment", { kind: "Pod", name: "p", owner: { kind: "ReplicaSet", name: "agent-two-5d4f" } }, false],
    ["DaemonSet", { kind: "StatefulSet", name: "s", owner: { kind: "DaemonSet", name: "agent" } }, false],
    ["DaemonSet", { kind: "DaemonSet", namespace: "elsewhere" }, false],
  ])("of a %s with no pod, given %j, admits it: %s", (kind, object, isAdmitted) => {
    expect(
      inUse([dependent({ kind })])
        .hear(narrower(100))
        .admits(dependent(object)),
    ).toBe(isAdmitted);
  });

  test("is found by a pod that names it", () => {
    const naming = dependent({ labels: { "cloud.google.com/matching-allowlist": "x" } });
    expect(inUse([naming]).hear(narrower(100)).admits(naming)).toBe(true);
  });

  test("stops serving each workload once that fits, and ends with the last", () => {
    const it = inUse([agent, stranger]);
    it.hear(narrower(100));
    const { admits } = it.step(running([upgraded, stranger]));
    expect([admits(agent), admits(stranger)]).toEqual([false, true]);
    expect(it.step(running([upgraded], [stranger])).holds).toEqual([]);
  });

  test("goes on while an old pod of an upgraded workload runs", () => {
    const it = inUse();
    it.hear(narrower(100));
    expect(it.step(running([upgraded, dependent({ owner: { kind: "DaemonSet", name: "agent" } })])).holds).toHaveLength(
      1,
    );
  });

  test("waits for a deleted workload as long as for a deleted synchronizer", () => {
    const it = inUse();
    it.step(holding({ ms: 10 * graceMs }));
    it.hear(narrower(100));
    it.step(running([]));
    expect([it.step({ now: 99 + graceMs }).admits(agent), it.step({ now: 100 + graceMs }).holds]).toEqual([true, []]);
  });

  test("is not kept longer by another narrower upload, and ends with one that admits the workload", () => {
    const it = inUse();
    it.hear(narrower(100));
    it.step({ now: 600 });
    expect(it.hear(narrower(600)).holds).toMatchObject([{ generation: 10, until: 1100 }]);
    expect(it.hear(wider(700)).holds).toEqual([]);
  });

  test("is not held against an expiry", () => {
    const it = inUse();
    it.step({ now: Date.UTC(2021, 0) });
    expect(it.hear(version(100, { annotations: { "hallpass.io/expires": "2020-01-01" } })).holds).toEqual([]);
  });

  test("of a sidecar lasts through a moment in which its workload has no pod", () => {
    const it = cluster(live("s", ["*"]));
    const injected = dependent({ owner: { kind: "ReplicaSet", name: "shop-5d4f" } }, meshed());
    it.step(running([injected]));
    it.hear({ content: contentOf(10, sidecarAllowlist()) });
    expect(it.hear({ generation: 100, content: contentOf(100, allowlist()) }).holds).toHaveLength(1);
    expect(it.step(running([], [injected])).admits(injected)).toBe(true);
  });
});

describe("a deleted file that a workload depends on", () => {
  function deleted() {
    const it = inUse();
    it.hear(removal(100));
    return it;
  }

  test("stays whole as Stale, and says why and until when", () => {
    const { reports, admits } = deleted().step();
    expect([reports[0].phase, admits(stranger)]).toEqual(["Stale", true]);
    expect(reports[0].lastError).toContain(
      "held until 1970-01-01T00:00:01Z for DaemonSet tools/agent, since the file was deleted",
    );
  });

  test("is held when only an index omits it, and a later index does not extend that", () => {
    const it = inUse();
    expect(it.list([], 100).holds).toMatchObject([{ cause: "deleted" }]);
    it.step({ now: 1099 });
    expect([it.list([], 1099).admits(), it.step({ now: 1100 }).admits()]).toEqual([true, false]);
  });

  test.each([[-5000], [5000]])("is held for as long if the pipeline's clock is %i ms off", (off) => {
    const it = inUse();
    it.step({ now: 10_000 });
    expect(it.hear(removal(10_000 + off)).holds).toMatchObject([{ until: 11_000 }]);
  });

  test("keeps its id and its end through a moment in which the clock is behind", () => {
    const it = inUse();
    it.step({ now: 50_000 });
    const { holds } = it.hear(removal(100));
    it.step({ now: 200 });
    expect(it.step({ now: 50_001 }).holds).toEqual(holds);
  });

  test("is held no longer if the clock was ahead when that began", () => {
    const it = inUse();
    it.step({ now: 50_000 });
    it.hear(removal(100));
    expect(it.step({ now: 200 }).holds).toMatchObject([{ until: 1200 }]);
  });

  test("is neither ended nor made lasting by a refused upload", () => {
    const it = deleted();
    expect(it.hear({ generation: 200, refused: true }).phases).toEqual({ "a.yaml": "Stale" });
    expect(it.step({ now: 1100 }).admits()).toBe(false);
  });

  test("is not held beside a copy, at its path or another, even in a moment with no workload", () => {
    for (const path of ["a.yaml", "b.yaml"]) {
      const it = deleted();
      it.step(running([]));
      expect(it.hear(version(200, {}, { path }))).toMatchObject({ holds: [], phases: { [path]: "Installed" } });
    }
  });

  test.each([
    ["a namesake that does not admit it", (it) => it.hear(narrower(200, { path: "b.yaml" }))],
    ["a new binding", mistakes.rebound],
  ])("serves only its own workload beside %s", (_, change) => {
    const { admits } = change(deleted());
    expect([admits(agent), admits(stranger)]).toEqual([true, false]);
  });

  test("is not held if another file admits the workload, and each of two that go together is", () => {
    const it = inUse();
    it.hear({ path: "b.yaml", names: ["y"] }, { path: "c.yaml", names: ["z"] });
    expect(it.hear(removal(100)).holds).toEqual([]);
    expect(it.hear(removal(100, "b.yaml"), removal(100, "c.yaml")).holds).toHaveLength(2);
  });

  test("goes when holds are turned off", () => {
    expect(deleted().step(holding({ ms: 0 })).holds).toEqual([]);
  });
});

describe("an emptied source", () => {
  test.each([
    ["a removal", (it) => it.hear({ generation: 100, removal: { ...removal(100).removal, emptied: true } })],
    ["an index", (it) => it.list([], 100, { emptied: true })],
  ])("is held with no workload, by %s, until its files return", (_, empty) => {
    const it = inUse([]);
    expect(empty(it).holds).toMatchObject([{ cause: "emptied", allowlists: ["x"], until: 1100 }]);
    expect(it.step({ now: 1099 }).admits()).toBe(true);
    expect(it.hear(wider(200)).holds).toEqual([]);
  });
});

describe("a withdrawn signer", () => {
  const image = { repository: "example.com/team/agent", digest: "sha256:0", children: [], signedBy: "build" };
  const content = { ...entry({ names: ["x"] }).content, signedBy: "release", images: [image] };
  const signers = { files: ["release"], images: { "example.com/*": ["build"] } };
  const untrusted = { generation: 100, trust: "t2", removal: { generation: 100, reason: "untrusted" } };

  test.each([
    ["none is withdrawn", { trust: "t2", signers }, 1],
    ["the file's is", { trust: "t2", signers: { ...signers, files: ["other"] } }, 0],
    ["an image's is", { trust: "t2", signers: { ...signers, images: {} } }, 0],
    [
      "an image's is, for its repository alone",
      { trust: "t2", signers: { ...signers, images: { ...signers.images, "example.com/team/*": ["other"] } } },
      0,
    ],
    ["the settings do not say", { trust: "t2" }, 0],
    ["the new settings have not come", {}, 0],
  ])("where %s", (_, terms, count) => {
    const it = inUse();
    it.hear({ generation: 20, content });
    it.step(holding(terms));
    expect(it.hear(untrusted).holds).toHaveLength(count);
  });

  test.each([
    [signers, 1],
    [{ ...signers, files: [] }, 0],
  ])("where the removal comes before the settings, and has the signers %j", (told, count) => {
    const it = inUse();
    it.hear({ generation: 20, content });
    expect(it.hear({ ...untrusted, removal: { ...untrusted.removal, signers: told } }).holds).toHaveLength(count);
    expect(it.step(holding({ trust: "t2", signers: told })).holds).toHaveLength(count);
  });

  const certificate = { issuer: "https://ci.example", authority: "ca", issuedAt: 1 };
  const approvals = [
    { name: "alice", signedBy: "alice", signature: "1" },
    { name: "bob", signedBy: "bob", signature: "2" },
    { name: "ci", signedBy: "ci@example.com", certificate, signature: "3" },
  ];
  const ci = "https://ci.example ^.+@example\\.com$";

  test.each([
    ["two of three approvers are left", { files: ["alice", ci] }, 1],
    ["one is", { files: ["alice", "carol"] }, 0],
    ["all are, and more are needed", { files: ["alice", "bob", ci, "carol"], approvals: 4 }, 1],
    ["an identity has another issuer", { files: ["alice", ci.replace("ci.", "other.")] }, 0],
    ["its authority has gone", { files: ["alice", ci], authorities: ["other"] }, 0],
  ])("where %s", (_, changes, count) => {
    const it = inUse();
    it.hear({ generation: 20, content: { ...content, approvals } });
    it.step(holding({ trust: "t2", signers: { ...signers, authorities: ["ca"], approvals: 2, ...changes } }));
    expect(it.hear(untrusted).holds).toHaveLength(count);
  });

  test("ends a hold that had begun", () => {
    const it = inUse();
    it.hear({ generation: 20, content });
    expect(it.hear(removal(100)).holds).toHaveLength(1);
    expect(it.step(holding({ trust: "t2", signers: noSigners })).holds).toEqual([]);
  });
});

test("a revoked allowlist fails its file, with the way back", () => {
  expect(withInstalled().step({ revoked: revoked("x") }).reports).toMatchObject([
    { phase: "Failed", lastError: expect.stringContaining("hallpass revoke x --lift") },
  ]);
});

test("a refusal and a clash are faults, even beside a hold or a revocation, which are none", () => {
  const faulty = ({ plan }) => [...plan.files.values()].filter(isFaulty).map(({ notes }) => notes.path);
  const [held, withdrawn] = [inUse(), withInstalled()];
  expect([held.hear(removal(100)), withdrawn.step({ revoked: revoked("x") })].map(faulty)).toEqual([[], []]);
  expect(faulty(held.hear({ generation: 200, refused: true }))).toEqual(["a.yaml"]);
  expect(faulty(withdrawn.hear({ path: "b.yaml", generation: 200, names: ["x"] }))).toEqual(["b.yaml"]);
});
