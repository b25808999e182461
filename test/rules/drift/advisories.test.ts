import { expect, test } from "vitest";
import { advisoryCauses, advisoryGaps } from "../../../rules/drift/advisories.ts";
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

test.each([
  [[node], [clean, { ...clean, advisories: [{ status: "notice" }] }], []],
  [[], [], ["no node has reported"]],
  [[{ ...node, counters: { unreadable: 1 } }], [clean], ["could not be read on 1 node"]],
  [
    [node],
    [
      { ...clean, answer: "unknown", doubt: "it is packed" },
      { ...clean, answer: "yes", advisories: [match, { status: "uncertain" }] },
    ],
    ["uncertain for 2 admitted programs"],
  ],
])("what is unknown is a gap (%#)", (nodes, answers, gaps) => {
  expect(advisoryGaps(nodes, answers)).toEqual(gaps.map((it) => expect.stringContaining(it)));
});
