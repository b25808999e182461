import { describe, expect, test } from "vitest";
import { isFaulty } from "../../../rules/sync/file-reports.ts";
import { settings } from "../../support/signing.ts";
import { live, removal, withInstalled } from "./planned-cluster.ts";

const all = (leaving) => leaving;
const revoked = (name) => new Map([[name, { from: 0, why: "was revoked" }]]);

/** The source holds for 1,000 ms, and the file is deleted at 100. */
function withHeld() {
  const it = withInstalled();
  it.step({ now: 100, neededAmong: all });
  expect(it.hear(removal(100))).toMatchObject({ installed: ["x@a.yaml"], phases: { "a.yaml": "Stale" } });
  return it;
}

describe("a deleted file that a pod depends on", () => {
  test("is Stale, and says why and until when", () => {
    expect(withHeld().step().reports[0].lastError).toContain(
      "deleted, and is kept until 1970-01-01T00:00:01Z because pods depend on x",
    );
  });

  test("stays through a moment with no pod, and through a restart with the catalog silent, until its time is up", () => {
    const it = withHeld();
    expect(it.step({ neededAmong: () => new Set(), heard: new Map(), now: 1099 }).phases).toEqual({
      "a.yaml": "Stale",
    });
    expect(it.step({ now: 1100 }).installed).toEqual([]);
    expect(it.hear({ names: ["x"] }).installed).toEqual([]);
  });

  test("is held when only an index omits it, and a later index does not extend that", () => {
    const it = withInstalled();
    it.step({ now: 100, neededAmong: all });
    expect(it.list([], 100).installed).toEqual(["x@a.yaml"]);
    it.step({ now: 1100 - 1 });
    expect([it.list([], 1099).installed, it.step({ now: 1100 }).installed]).toEqual([["x@a.yaml"], []]);
  });

  test("is Installed again when the file returns, and for good", () => {
    const it = withHeld();
    it.hear({ generation: 200, names: ["x"], removal: removal(100).removal });
    expect(it.step({ now: 5000 }).phases).toEqual({ "a.yaml": "Installed" });
  });

  test.each([[removal(100).removal], [undefined]])(
    "is neither ended nor made lasting by a refused upload (%j)",
    (removal) => {
      const it = withHeld();
      expect(it.hear({ generation: 200, refused: true, removal }).installed).toEqual(["x@a.yaml"]);
      expect(it.step({ now: 1100 }).installed).toEqual([]);
    },
  );

  test.each([
    ["it is revoked", { revoked: revoked("x") }],
    ["the hold is turned off", { settings: settings({ holds: [{ source: "main", ms: 0, trust: "t1" }] }) }],
    [
      "the source's trust settings change",
      { settings: settings({ holds: [{ source: "main", ms: 1000, trust: "t2" }] }) },
    ],
    ["its path is no longer approved", { settings: settings({ approvedPaths: [[]] }) }],
    ["its path is no longer asked for", { synchronizers: [live("s", ["other/*"])] }],
  ])("goes at once, and for good, when %s", (_, change) => {
    const it = withHeld();
    expect(it.step(change).installed).toEqual([]);
    expect(it.step({ revoked: new Map(), settings: settings(), synchronizers: [live("s", ["*"])] }).installed).toEqual(
      [],
    );
  });

  test("gives way to a file that has its allowlists under another name", () => {
    expect(withHeld().hear({ path: "b.yaml", generation: 200, names: ["x"] }).phases).toEqual({
      "b.yaml": "Installed",
    });
  });

  test.each([
    ["would not admit its pods", new Set()],
    ["cannot be tried, while the pods are not known", undefined],
  ])("does not give way to a namesake that %s", (_, replaceable) => {
    const it = withHeld();
    it.step({ replaceableAmong: () => replaceable });
    expect(it.hear({ path: "b.yaml", generation: 200, names: ["x"] }).phases).toEqual({
      "a.yaml": "Stale",
      "b.yaml": "Failed",
    });
    expect(it.step({ now: 1100 }).installed).toEqual(["x@b.yaml"]);
  });

  test("of two namesakes, tries the one that would get the name", () => {
    const it = withHeld();
    it.step({ replaceableAmong: (leaving, [{ value }]) => (value.path === "b.yaml" ? leaving : new Set()) });
    const files = [
      { path: "b.yaml", generation: 300, names: ["x"] },
      { path: "c.yaml", generation: 200, names: ["x"] },
    ];
    expect(it.hear(...files).installed).toEqual(["x@a.yaml"]);
  });

  test("does not give way to one that has only some of them", () => {
    const it = withInstalled();
    it.step({ now: 100, neededAmong: all });
    it.hear({ generation: 20, names: ["x", "y"] });
    it.hear(removal(100));
    expect(it.hear({ path: "b.yaml", generation: 200, names: ["x"] }).installed).toEqual(["x@a.yaml", "y@a.yaml"]);
  });
});

test.each([
  ["no pod depends on it", { neededAmong: () => new Set() }, removal(100)],
  ["its key was withdrawn", {}, { ...removal(100), removal: { generation: 100, reason: "untrusted" } }],
  ["the cluster was away for longer than the hold", { now: 1100 }, removal(100)],
])("a file is not held if %s", (_, change, entry) => {
  const it = withInstalled();
  it.step({ now: 100, neededAmong: all, ...change });
  expect(it.hear(entry).installed).toEqual([]);
});

test("while the pods are not known, the decision waits", () => {
  const it = withInstalled();
  it.step({ now: 100, neededAmong: () => undefined });
  expect([it.hear(removal(100)).installed, it.step({ neededAmong: () => new Set() }).installed]).toEqual([
    ["x@a.yaml"],
    [],
  ]);
});

test("a revoked allowlist fails its file, with the way back", () => {
  expect(withInstalled().step({ revoked: revoked("x") }).reports).toMatchObject([
    { phase: "Failed", lastError: expect.stringContaining("hallpass revoke x --lift") },
  ]);
});

test("a refusal and a clash are faults, even beside a hold or a revocation, which are none", () => {
  const faulty = ({ plan }) => [...plan.files.values()].filter(isFaulty).map(({ notes }) => notes.path);
  const [held, withdrawn] = [withHeld(), withInstalled()];
  expect([held.step(), withdrawn.step({ revoked: revoked("x") })].map(faulty)).toEqual([[], []]);
  expect(faulty(held.hear({ generation: 200, refused: true }))).toEqual(["a.yaml"]);
  expect(faulty(withdrawn.hear({ path: "b.yaml", generation: 200, names: ["x"] }))).toEqual(["b.yaml"]);
});
