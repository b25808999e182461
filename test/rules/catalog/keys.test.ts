import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { exportPublicKey, keyIdOf, keyringOf } from "../../../rules/catalog/keys.ts";

const { publicKey } = generateKeyPairSync("ed25519");
const der = Buffer.from(exportPublicKey(publicKey), "base64");

test("a keyring has each key under the id that its signer gives", () => {
  const keyring = keyringOf({ keys: [exportPublicKey(publicKey)] });
  expect(keyring.get(keyIdOf(publicKey)).equals(publicKey)).toBe(true);
});

test.each([
  ["of another algorithm", exportPublicKey(generateKeyPairSync("x25519").publicKey)],
  ["that is cut short", der.subarray(0, -1).toString("base64")],
  ["with more after it", Buffer.concat([der, der]).toString("base64")],
  ["that is empty", ""],
])("a key %s is refused", (_, key) => {
  expect(() => keyringOf({ keys: [key] })).toThrow("is not an Ed25519 key");
});
