import { expect, test } from "vitest";
import { withWorkerClock, wrongClocks } from "../../../rules/status/clocks.ts";
import { nearTheirEnd } from "../../../rules/status/doctor/certificates.ts";
import { unitMs } from "../../../schemas/time.ts";

const [now, day] = [Date.parse("2030-01-01T00:00:00Z"), unitMs.d];
const named = (fields) =>
  wrongClocks({ entries: [], indexes: [], statuses: new Map(), now, ...fields }).map(({ of, name, aheadMs }) => [
    of,
    name,
    aheadMs,
  ]);
const reporting = (report) => ({ statuses: new Map([["prod", [{ report, heardAt: now }]]]) });
const workers = (fields) => ({ workers: { seenAt: now, storedAt: now, ...fields } });
const mark = (agoMs) => ({ host: "w1", aheadMs: day, seenAt: now - agoMs });

test.each([
  ["a cluster that is behind", reporting({ generation: now - day }), [["cluster", "prod", -day]]],
  [
    "a cluster whose agent's machine is ahead",
    reporting({ sentAt: now, machineAheadMs: day }),
    [["cluster", "prod", day]],
  ],
  ["one whose API server alone is", reporting({ sentAt: now + day, machineAheadMs: -day }), [["cluster", "prod", day]]],
  ["no cluster that is a little off", reporting({ generation: now + 20_000 }), []],
  ["no cluster that has been put right", reporting({ generation: now + day, sentAt: now }), []],
  ["a worker that has gone", workers({ clocks: [mark(59 * unitMs.m)] }), [["worker", "w1", day]]],
  ["no worker that went an hour ago", workers({ clocks: [mark(unitMs.h)] }), []],
  ["a worker that goes by its own clock", workers({ seenAt: now + day }), [["worker", null, day]]],
  ["an index that such a one left", { indexes: [{ value: { generation: now + day } }] }, [["catalog", null, day]]],
  ["no entry that was raised on purpose", { entries: [{ value: { generation: now + day, writtenAt: now } }] }, []],
  ["the command's own machine", { aheadMs: -day }, [["command", null, -day]]],
])("status names %s", (_, fields, expected) => {
  expect(named(fields)).toEqual(expected);
});

test("the workers' record keeps one reading for each host that is wrong, for an hour, and only so many", () => {
  const right = { host: "w2", aheadMs: 0, seenAt: now };
  expect(withWorkerClock([mark(5)], mark(0))).toEqual([mark(0)]);
  expect(withWorkerClock([mark(5)], right)).toEqual([mark(5)]);
  expect(withWorkerClock([mark(unitMs.h)], right)).toBeUndefined();
  const many = Array.from({ length: 50 }, (_, at) => ({ ...mark(0), host: `h${at}` }));
  expect(withWorkerClock(many, mark(0))).toHaveLength(16);
});

test("a certificate is named in its last 30 days", () => {
  const ending = (days) => ({ name: "It", notBefore: now - 365 * day, notAfter: now + days * day, remedy: "Renew." });
  expect(nearTheirEnd([ending(31), ending(29)], now)).toEqual([
    { expiresAt: "2030-01-30T00:00:00.000Z", message: "It expires in 29 d, at 2030-01-30T00:00:00Z. Renew." },
  ]);
});
