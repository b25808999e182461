import { expect, test } from "vitest";
import { TrustStore } from "../../../rules/catalog/trust-store.ts";
import { makeKeys } from "../../support/signing.ts";

const keys = makeKeys();
const successor = makeKeys({ root: keys.pems.root, generation: 3 });
const both = makeKeys({ root: keys.pems.root, generation: 2, alsoTrust: [keys.pems.pipeline.publicKey] });

function holding() {
  const trust = new TrustStore(keys.root);
  const cache = trust.newCache();
  trust.update(keys.list);
  cache.update("held", keys.entry({ generation: 10 }));
  cache.update("released", keys.entry({ generation: 10 }));
  cache.release("released");
  return { trust, cache };
}

test.each(["held", "released"])("a %s record does not go back while its key is trusted", (id) => {
  const { trust, cache } = holding();
  trust.update(both.list);
  expect([9, 10].map((generation) => cache.update(id, both.entry({ generation })))).toEqual([false, true]);
});

test("a withdrawn key leaves no record and no floor, and an older list does not bring it back", () => {
  const { trust, cache } = holding();
  expect([trust.update(successor.list), trust.update(both.list)]).toEqual([true, false]);
  expect([cache.size, cache.generationOf("held"), cache.generationOf("released")]).toEqual([0, 0, 0]);
  expect(trust.keyring.has(keys.signer.keyId)).toBe(false);
});
