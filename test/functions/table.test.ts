import { expect, test } from "vitest";
import { listValues, readRecord } from "../../functions/runtime/records.ts";
import { functions } from "../../functions/table.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { workerSettingsMs } from "../../schemas/records/state.ts";
import { makeKeys } from "../support/signing.ts";

test.each(Object.entries(reportTypes))("one function consumes the %s reports", (_, { subject }) => {
  expect(functions.filter(({ on }) => on.subject === subject("*"))).toHaveLength(1);
});

test.each([
  [workerSettingsMs - 1, true],
  [workerSettingsMs, false],
])("at %i ms, that a function sees a record with a lifetime is %s", async (time, isSeen) => {
  const [keys, type] = [makeKeys(), records.workerSettings];
  const { bytes, value } = keys.sign(type, { hash: "a", loadedAt: 0, seenAt: 0, trust: {} });
  const state = { get: async () => ({ bytes, revision: 1 }), values: () => [{ key: type.key(), bytes }] };
  const clients = { state, keys, now: () => time };
  expect([(await readRecord(type, undefined, clients)).value, await listValues(type, clients)]).toEqual(
    isSeen ? [value, [value]] : [undefined, []],
  );
});
