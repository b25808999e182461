import { expect, test } from "vitest";
import { objectAt } from "../../../rules/archive/layout.ts";
import { packLines, unpackLines } from "../../../rules/archive/lines.ts";
import { lastHoldings, statusAt } from "../../../rules/archive/past.ts";
import { makeEvent } from "../../../rules/events/event.ts";
import { hallpassEvent } from "../../../schemas/messages/events.ts";
import { allowlist } from "../../support/objects.ts";

const made = (name, time, data) =>
  hallpassEvent.parse(JSON.parse(String(makeEvent(name, { key: [time], subject: "s", time }, data).data)));
const version = (generation, sha256 = `hash${generation}`) => ({ source: "main", path: "a.yaml", generation, sha256 });
const published = (time, annotations?) =>
  made("published", time, { ...version(time), allowlists: ["x"], documents: [allowlist({ name: "x", annotations })] });
const holdings = (time, cluster, files, more = {}) =>
  made("holdings", time, { cluster, shard: 0, shards: 1, files, revoked: [], ...more });
const order = (name, time) => made(name, time, { target: "x", reason: "CVE", by: "on-call" });
const at = (events, time) =>
  statusAt(events, time).grants.map(({ allowlist, sha256, clusters }) => [allowlist, sha256, ...clusters].join(" "));

const story = [
  published(10),
  holdings(11, "eu", [version(10)]),
  holdings(12, "us", [version(10)]),
  published(20),
  holdings(21, "eu", [version(20)]),
  order("revoked", 30),
  holdings(31, "eu", [version(20)], { revoked: ["x"] }),
  order("lifted", 40),
  holdings(41, "eu", [version(35, "hash20")]),
  made("removed", 50, { ...version(50), allowlists: ["x"], reason: "deleted" }),
  holdings(51, "eu", [{ ...version(20), heldUntil: new Date(60).toISOString() }]),
  holdings(52, "us", []),
];

test.each([
  [9, []],
  [10, ["x hash10"]],
  [12, ["x hash10 eu us"]],
  [25, ["x hash10 us", "x hash20 eu"]],
  [35, ["x hash10 us"]],
  [45, ["x hash10 us", "x hash20 eu"]],
  [59, ["x hash20 eu"]],
  [60, []],
])("at %i, in whatever order it is read", (time, expected) => {
  expect([at(story, time), at(story.toReversed(), time)]).toEqual([expected, expected]);
});

test("an allowlist is not in force after its expiry, though its file stays", () => {
  const events = [published(10, { "hallpass.io/expires": "1970-01-01T00:00:01Z" }), holdings(11, "eu", [version(10)])];
  expect([at(events, 999), at(events, 1000)]).toEqual([["x hash10 eu"], []]);
});

test("a version that the archive lacks is shown as such, and shards of an older split are not", () => {
  const events = [
    holdings(1, "eu", [version(1)]),
    holdings(2, "eu", [version(2)], { shards: 2 }),
    holdings(3, "eu", [], { shard: 1, shards: 2 }),
  ];
  expect(statusAt(events, 5).grants).toMatchObject([{ allowlist: null, sha256: "hash2", clusters: ["eu"] }]);
});

test("of a cluster's holdings, only the last days before the moment are read", () => {
  const object = (cluster, date) => objectAt(`holdings/date=2027-01-${date}/cluster=${cluster}/1200-0.jsonl.gz`);
  const all = [object("eu", "01"), object("eu", "10"), object("eu", "11"), object("eu", "20"), object("gone", "01")];
  expect(lastHoldings(all, Date.parse("2027-01-15"))).toEqual([all[1], all[2], all[4]]);
});

test("an object is read as it was written, or unzipped, and a damaged one is named", () => {
  const packed = packLines(story.map((it) => JSON.stringify(it)));
  expect([unpackLines("a", packed), unpackLines("a", Buffer.from('\ufeff{"a":1}\r\n\r\n'))]).toEqual([
    JSON.parse(JSON.stringify(story)),
    [{ a: 1 }],
  ]);
  for (const bytes of [packed.subarray(0, -9), Buffer.alloc(0)])
    expect(() => unpackLines("x.gz", bytes)).toThrow(/^x.gz in the archive.*Restore it/);
});
