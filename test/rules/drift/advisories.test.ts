import { expect, test } from "vitest";
import { advisoryCauses, advisoryGaps, awaitedFindings } from "../../../rules/drift/advisories.ts";
import { inventoryGaps } from "../../../rules/inventory/nodes.ts";
import { noProcesses } from "../../../schemas/records/inventory.ts";

const placement = { namespace: "n", pod: "p", owners: [], allowlists: ["a"], builds: ["1"] };
const node = { cluster: "c", node: "n", reportedAt: 1, counters: noProcesses(), placements: [placement] };
const match = { id: "A-1", module: "m", version: "v1", status: "affected", found: [], reason: null };
const clean = { answer: "no", modules: [], advisories: [], doubt: null };

test("only what is affected is a finding, and it says how it was matched", () => {
  const matches = [
    { ...match, found: ["m.F", "m.G"] },
    { ...match, reason: "matched by module" },
    { ...match, status: "uncertain" },
    { ...match, status: "notice" },
  ];
  expect(advisoryCauses([node], () => matches).map(({ message }) => message)).toEqual([
    "m v1 has A-1 (in m.F, and 1 more)",
    "m v1 has A-1 (matched by module)",
  ]);
});

test("what is unknown is a gap", () => {
  const answers = [
    clean,
    { ...clean, advisories: [{ status: "notice" }] },
    { ...clean, answer: "unknown", doubt: "it is packed" },
    { ...clean, answer: "yes", advisories: [match, { status: "uncertain" }] },
  ];
  expect([advisoryGaps(answers.slice(0, 2)), advisoryGaps(answers)]).toEqual([
    [],
    [expect.stringContaining("uncertain for 2 admitted programs")],
  ]);
});

test.each([
  [[node], 1, 2, []],
  [[], 0, 2, ["no node reports its programs"]],
  [[node], 0, 16 * 60_000, ["no node reports its programs"]],
  [[node], 3, 2, ["the programs of 2 nodes are not reported"]],
  [[{ ...node, counters: { unreadable: 1 } }], 1, 2, ["some processes could not be read on n"]],
])("so is a node that does not tell all (%#)", (nodes, busyNodes, now, gaps) => {
  expect(inventoryGaps(nodes, busyNodes, now)).toEqual(gaps);
});

test("a finding stays while its own container's build is on its way", () => {
  const [own, other] = ["p", "q"].map((name) => ({ workload: { namespace: "n", kind: "Pod", name }, container: null }));
  expect([true, false].map((isAwaited) => awaitedFindings([own, other], [node], () => isAwaited))).toEqual([[own], []]);
});
