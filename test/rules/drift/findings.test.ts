import { expect, test } from "vitest";
import { driftedImages, foreignPrograms, withinRecordLimit } from "../../../rules/drift/findings.ts";
import { keyOfWorkload, nextWorkloadSummary, workloadSummaryFrom } from "../../../rules/drift/stored-summary.ts";
import { reviewTags } from "../../../rules/drift/tags.ts";
import { nextNodeUse } from "../../../rules/use/node-use.ts";
import { departedRetentionMs } from "../../../schemas/records/workload-summary.ts";
import { entryWith, runOf, workloadSummaryOf } from "../../support/drift.ts";
import { allowlist, digest, image, meshed, now, pod, sidecarAllowlist } from "../../support/objects.ts";

const runningAs = (imageID: string, container = {}) => ({
  ...pod({ container }),
  status: { containerStatuses: [{ name: "main", imageID }] },
});

test("a pod's lapse says why, and an allowlist that only warns of its expiry is no longer current", () => {
  const lapseWith = (annotations) =>
    workloadSummaryOf([pod()], [entryWith("a.yaml", allowlist({ annotations }))])[0].lapse;
  const expired = { "hallpass.io/expires": "2027-01-01" };
  expect([
    lapseWith({}),
    lapseWith(expired),
    lapseWith({ ...expired, "hallpass.io/on-expiry": "warn" }),
    workloadSummaryOf([pod()], [])[0].lapse,
  ]).toEqual([
    undefined,
    "its allowlist agent expired at 2027-01-02T00:00:00Z",
    "its allowlist agent expired at 2027-01-02T00:00:00Z",
    "no allowlist admits it",
  ]);
});

test("a sidecar has its own allowlist's pass", () => {
  const [{ containers }] = workloadSummaryOf([meshed()], [entryWith("mesh.yaml", sidecarAllowlist())]);
  expect(containers.map(({ pass }) => pass)).toMatchObject([
    { allowlist: "mesh", list: "initContainers", position: 0 },
    undefined,
  ]);
});

test("a pinned image may run as its index's manifest, and as nothing else that can be compared", () => {
  const entries = [entryWith("a.yaml", allowlist({ entry: { image: `${image}@${digest("a")}` } }))];
  const strays = (imageID) =>
    driftedImages(
      workloadSummaryOf([runningAs(imageID, { image: `${image}@${digest("a")}` })], entries, {
        children: { [digest("a")]: [digest("b")] },
      }),
    ).length;
  expect(
    [`${image}@${digest("a")}`, `${image}@${digest("b")}`, digest("c"), "", `${image}@${digest("c")}`].map(strays),
  ).toEqual([0, 0, 0, 0, 1]);
});

test("a tag is noted once, has moved if it then runs as another digest, and is approved again by a new upload", () => {
  let tags = [];
  function look(digits: string, document = allowlist()) {
    const workloads = workloadSummaryOf(
      [...digits].map((it) => runningAs(it === "-" ? "" : `${image}@${digest(it)}`)),
      [entryWith("a.yaml", document)],
    );
    const review = reviewTags({ cluster: "prod", workloads }, tags, now);
    tags = review.tags;
    return [review.notes.length, review.causes.length];
  }
  const changed = allowlist({ annotations: { "hallpass.io/reason": "new" } });
  expect([look("-"), look("a"), look("ab"), look("b"), look(""), look("a"), look("b"), look("b", changed)]).toEqual([
    [1, 0],
    [0, 0],
    [0, 1],
    [0, 1],
    [0, 0],
    [0, 0],
    [0, 1],
    [0, 0],
  ]);
});

test("a foreign program is a finding while its container lives, whatever its agent forgets, and at least once", () => {
  const run = runOf("job", {}, { programs: [{ path: "/tmp/x", origin: "written" }] });
  function looksAfter(...reports: [runs: object[], live: string[]][]) {
    let [node, seen] = [undefined, []];
    return reports.map(([runs, live], at) => {
      node = nextNodeUse({ runs, live }, now + at, node);
      const found = foreignPrograms([node], new Set([keyOfWorkload(run.workload)]), seen);
      seen = found.seen;
      return found.causes.length;
    });
  }
  expect(looksAfter([[run], [run.id]], [[], [run.id]], [[], []])).toEqual([1, 1, 0]);
  expect(looksAfter([[run], []], [[run], []], [[run], []])).toEqual([1, 0, 0]);
});

test("a status that is of an imported image, or of the tag before an edit, is not held against a tag", () => {
  const runsAs = ({ generation = 1, ...status }) => {
    const object = {
      ...pod({ metadata: { generation }, container: { image: `${image}:v2` } }),
      status: { containerStatuses: [{ name: "main", ...status }] },
    };
    return workloadSummaryOf([object], [])[0].containers[0].runsAs.length;
  };
  const imageID = `${image}@${digest("a")}`;
  expect(
    [
      { imageID, image: `${image}:v2` },
      { imageID, image: digest("b") },
      { imageID, image: `${image}:v1` },
      { imageID: digest("a") },
      { imageID: `other@${digest("a")}`, image: "other:v2" },
      { imageID, image: digest("b"), generation: 2 },
      { imageID, image: `${image}:v2`, generation: 2 },
    ].map(runsAs),
  ).toEqual([1, 1, 0, 0, 0, 0, 1]);
});

test("advisories crowd out no other finding, and no new one takes the place of one that was raised", () => {
  const of = (kind, id) => ({ kind, id, apart: null });
  const [old, all] = [of("advisory", "3"), [of("advisory", "1"), of("tag-moved", "2"), of("advisory", "3")]];
  expect(withinRecordLimit(all, [old], 60).map(({ id }) => id)).toEqual(["2", "3"]);
});

test("a census keeps departed workloads, ignores an earlier report, and is not whole until all its parts have come", () => {
  const workloads = workloadSummaryOf([pod()], [entryWith("a.yaml", allowlist())]);
  const report = (madeAt, more = {}) => ({
    cluster: "prod",
    madeAt,
    part: 0,
    parts: 1,
    omitted: 0,
    workloads: [],
    ...more,
  });
  const first = nextWorkloadSummary(report(now, { workloads }), now, undefined);
  const second = nextWorkloadSummary(report(now + 1), now + 1, first);
  expect([second.departed, nextWorkloadSummary(report(now), now + 2, second)]).toMatchObject([
    [{ pods: 0, leftAt: now + 1 }],
    undefined,
  ]);
  expect(nextWorkloadSummary(report(now + 2), now + departedRetentionMs + 1, second).departed).toEqual([]);
  const half = nextWorkloadSummary(report(now + 5, { part: 1, parts: 2 }), now + 5, undefined);
  expect([workloadSummaryFrom([second]).isWhole, workloadSummaryFrom([second, half]).isWhole]).toEqual([true, false]);
});
