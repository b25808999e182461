import { describe, expect, test } from "vitest";
import { installedStateOf } from "../../../rules/sync/installed-state.ts";
import { allowlist, pod } from "../../support/objects.ts";
import { contentOf, settings } from "../../support/signing.ts";
import { cluster, dependent, live, running } from "./planned-cluster.ts";

const version = (number, fields = {}) => contentOf(number, allowlist({ name: "x", ...fields }));
const [v1, v2, v3] = [
  version(1),
  version(2, { criteria: { hostIPC: true } }),
  version(3, { criteria: { hostNetwork: true } }),
];
const narrower = version(4, { entry: { image: "other" } });
const groups = ["canary", "eu", ""];
const reaching = (candidate) => ({ groups: groups.slice(0, candidate.wave + 1), ...candidate });
const rolling = (generation, content, ...candidates) => ({ generation, content, candidates: candidates.map(reaching) });
const inWave = (wave) => ({ settings: settings({ generation: 2 + wave, waves: { main: groups[wave] } }) });
const agent = dependent({ kind: "DaemonSet" });

const stateOf = ({ plan }) => installedStateOf(plan, [], { pending: () => undefined }).files[0];
const has = (result) => stateOf(result)?.installed?.sha256;

/** A cluster with the first version. */
function clusterIn(wave, dependents = []) {
  const it = cluster(live("s", ["*"]));
  it.step({ ...inWave(wave), ...running(dependents) });
  it.hear({ generation: 10, content: v1 });
  return it;
}

test.each([
  [0, "hash3"],
  [1, "hash2"],
  [2, "hash1"],
  [undefined, "hash1"],
])("a cluster in wave %s has %s, and so does one that joins it", (wave, hash) => {
  const entry = rolling(20, v1, { content: v2, wave: 1 }, { content: v3, wave: 0 });
  for (const it of [clusterIn(2), cluster(live("s", ["*"]))]) {
    it.step(wave === undefined ? { settings: settings() } : inWave(wave));
    const result = it.hear(entry);
    expect([has(result), result.phases]).toEqual([hash, { "a.yaml": "Installed" }]);
  }
});

test("a cluster that moves to another wave gets that wave's version, and holds what its workloads need", () => {
  const it = clusterIn(0);
  it.hear(rolling(20, v1, { content: v2, wave: 0 }));
  const moved = it.step({ ...inWave(1), ...running([dependent({}, pod({ hostIPC: true }))]) });
  expect([has(moved), moved.holds]).toMatchObject(["hash1", [{ sha256: "hash2", cause: "replaced" }]]);
  expect(has(it.step(inWave(0)))).toBe("hash2");
});

test("a new file waits for its wave, which makes only a synchronizer that has nothing else not Ready", () => {
  const it = cluster(live("folder", ["*"]), live("file", ["gke://new.yaml"]));
  it.step(inWave(1));
  it.hear({ names: ["y"] });
  const { reports, installed } = it.hear({ ...rolling(20, undefined, { content: v1, wave: 0 }), path: "new.yaml" });
  expect(installed).toEqual(["y@a.yaml"]);
  expect(reports).toMatchObject([
    { phase: "Installed" },
    { lastError: expect.stringContaining("this cluster's wave") },
  ]);
});

test("a cluster keeps its own copy if the catalog has lost the version that its wave should have", () => {
  const result = clusterIn(1).hear(rolling(20, undefined, { content: v2, wave: 0 }));
  expect([has(result), result.phases]).toEqual(["hash1", { "a.yaml": "Installed" }]);
});

describe("a candidate that would refuse a workload", () => {
  const objection = { sha256: "hash4", why: "the new version would refuse DaemonSet tools/agent" };

  test("is objected to before it reaches the cluster's wave, and not installed when it does", () => {
    const it = clusterIn(1, [agent]);
    expect(stateOf(it.hear(rolling(20, v1, { content: narrower, wave: 0 })))).toMatchObject({
      phase: "Installed",
      objection,
    });
    const reached = it.hear(rolling(21, v1, { content: narrower, wave: 1 }));
    expect(stateOf(reached)).toMatchObject({
      phase: "Stale",
      installed: { generation: 21, sha256: "hash1" },
      objection,
    });
    expect(reached.holds).toEqual([]);
  });

  test("leaves the cluster on the earlier candidate that it has", () => {
    const it = clusterIn(0, [agent]);
    it.hear(rolling(20, v1, { content: v2, wave: 0 }));
    expect(has(it.hear(rolling(21, v1, { content: narrower, wave: 0 })))).toBe("hash2");
  });

  test("is still declined once a newer one is in an earlier wave", () => {
    const state = stateOf(
      clusterIn(1, [agent]).hear(rolling(20, v1, { content: narrower, wave: 1 }, { content: v3, wave: 0 })),
    );
    expect([state.installed.sha256, state.objection]).toEqual(["hash1", undefined]);
  });

  test("is objected to although its file was deleted first, and is only held", () => {
    const it = clusterIn(0, [agent]);
    const removal = { generation: 15, reason: "deleted" };
    it.hear({ generation: 15, removal });
    const result = it.hear({ ...rolling(20, undefined, { content: narrower, wave: 0 }), removal });
    expect([stateOf(result), result.admits(agent)]).toMatchObject([{ installed: undefined, objection }, true]);
  });

  test("is installed once the workload fits it", () => {
    const it = clusterIn(0, [agent]);
    it.hear(rolling(20, v1, { content: narrower, wave: 0 }));
    expect(stateOf(it.step(running([], [agent])))).toMatchObject({
      installed: { sha256: "hash4" },
      objection: undefined,
    });
  });

  test("is installed when it is forced, with a hold", () => {
    const result = clusterIn(0, [agent]).hear(rolling(20, v1, { content: narrower, wave: 0, forced: true }));
    expect([has(result), stateOf(result).objection, result.admits(agent)]).toEqual(["hash4", undefined, true]);
  });
});

test("while the workloads are not known a cluster neither switches nor objects", () => {
  const it = clusterIn(0);
  it.step({ workloads: () => undefined });
  const state = stateOf(it.hear(rolling(20, v1, { content: v2, wave: 0 })));
  expect([state.installed.sha256, state.objection, has(it.step(running([])))]).toEqual(["hash1", undefined, "hash2"]);
});

test.each([
  ["needs a newer agent", 1, { ...v2, requires: ["later"] }, "Upgrade the cluster agent"],
  ["has another file's name", 0, contentOf(2, allowlist({ name: "y" })), "already installed from main/b.yaml"],
])("a cluster objects to a candidate that %s", (_, wave, content, why) => {
  const it = clusterIn(wave);
  it.hear({ path: "b.yaml", names: ["y"] });
  expect(stateOf(it.hear(rolling(20, v1, { content, wave: 0 })))).toMatchObject({
    installed: { sha256: "hash1" },
    objection: { why: expect.stringContaining(why) },
  });
});

test("a deletion and a revocation wait for no wave", () => {
  const it = clusterIn(1);
  it.hear(rolling(20, v1, { content: v2, wave: 0 }));
  expect(it.step({ revoked: new Map([["x", { from: 0, why: "was revoked" }]]) }).admits()).toBe(false);
  expect(it.hear({ generation: 21, removal: { generation: 21, reason: "deleted" } }).installed).toEqual([]);
});
