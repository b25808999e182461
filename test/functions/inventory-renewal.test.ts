import { expect, test } from "vitest";
import { recordInventory } from "../../functions/reports/record-inventory.ts";
import { readRecord } from "../../functions/runtime/records.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { unitMs } from "../../schemas/time.ts";
import { functionsNamed, goBuild } from "../support/advisories.ts";
import { makeKeys } from "../support/signing.ts";

test("a repeat of a build alone renews its functions, each day and under a new key", async () => {
  const [first, cluster, stored] = [makeKeys(), makeKeys(), new Map()];
  const second = makeKeys({ root: first.pems.root, generation: 2, alsoTrust: [first.pems.pipeline.publicKey] });
  const state = {
    get: async (key) => ({ bytes: stored.get(key), revision: 0 }),
    put: async (key, bytes) => stored.set(key, bytes),
  };
  const { index, parts } = functionsNamed(["m.F"]);
  async function report(keys, now: number, functions?: string[]) {
    const clients = {
      state,
      keys,
      now: () => now,
      config: { clusters: [] },
      reportKeys: new Map([["c", cluster.keyring]]),
    };
    const content = { cluster: "c", nodes: [], builds: [goBuild("m", {}, { functions: index })], functions };
    const data = sign(reportTypes.inventory, content, cluster.signer);
    await recordInventory.run({ subject: reportTypes.inventory.subject("c"), data, storedAt: now }, clients);
    const { value, keyId } = await readRecord(records.functions, { hash: index.parts[0] }, clients);
    return [value.storedAt, keyId];
  }
  expect([
    await report(first, 1, parts),
    await report(first, 2),
    await report(second, 3),
    await report(second, 3 + unitMs.d),
  ]).toEqual([
    [1, first.signer.keyId],
    [1, first.signer.keyId],
    [3, second.signer.keyId],
    [3 + unitMs.d, second.signer.keyId],
  ]);
});
