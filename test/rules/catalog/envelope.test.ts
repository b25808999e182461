import { generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { sign, verify } from "../../../rules/catalog/envelope.ts";
import { signerFrom } from "../../../rules/catalog/keys.ts";
import { pipelineKeysFrom } from "../../../rules/catalog/pipeline-keys.ts";
import { tryVerifyRecord, verifyRecord } from "../../../rules/catalog/verify-record.ts";
import { records } from "../../../schemas/nats/records.ts";
import { verdictType } from "../../../schemas/records/catalog.ts";
import { entry, makeKeys } from "../../support/signing.ts";

const [keys, stranger] = [makeKeys(), makeKeys()];
const value = entry({ names: ["a"] });
const signed = sign(records.entry, value, keys.signer);
const edited = (bytes, changes) =>
  Buffer.from(JSON.stringify({ ...JSON.parse(Buffer.from(bytes).toString()), ...changes }));

test("a record reads as it was signed, without the fields that a later release added", () => {
  const newer = sign(records.entry, { ...value, addedLater: 1 }, keys.signer);
  expect(verify(records.entry, newer, keys.keyring)).toEqual({ value, keyId: keys.signer.keyId, bytes: newer });
});

test.each([
  ["untrusted", "by a stranger", sign(records.entry, value, stranger.signer)],
  [
    "untrusted",
    "by a stranger under our key's id",
    sign(records.entry, value, { ...stranger.signer, keyId: keys.signer.keyId }),
  ],
  [
    "untrusted",
    "then changed",
    edited(signed, { payload: Buffer.from(JSON.stringify({ ...value, generation: 99 })).toString("base64") }),
  ],
  ["untrusted", "by no one", edited(signed, { signatures: [] })],
  [
    "untrusted",
    "as a verdict, then relabelled",
    edited(sign(verdictType, value, keys.signer), { payloadType: records.entry.payloadType }),
  ],
  ["invalid", "as a verdict", sign(verdictType, value, keys.signer)],
  ["invalid", "in a later format", sign({ payloadType: "application/vnd.hallpass.entry.v2+json" }, value, keys.signer)],
  ["invalid", "but malformed", sign(records.entry, { source: 1 }, keys.signer)],
  ["invalid", "not at all", Buffer.from("junk")],
])("%s: signed %s", (code, _, bytes) => {
  expect(() => verify(records.entry, bytes, keys.keyring)).toThrow(expect.objectContaining({ code }));
});

test("a stored record counts only under its own key", () => {
  const at = (file) => () => verifyRecord(records.entry, { key: records.entry.key(file), bytes: signed }, keys);
  expect(at(value)().value).toEqual(value);
  expect(at({ ...value, path: "b.yaml" })).toThrow(expect.objectContaining({ code: "untrusted" }));
});

test("and only from its own signer", () => {
  const root = signerFrom(keys.pems.root.privateKey, "root");
  const verifies = (type, value) =>
    [root, keys.signer].map((by) => tryVerifyRecord(type, { bytes: sign(type, value, by) }, keys) !== undefined);
  expect(verifies(records.keyList, keys.list.value)).toEqual([true, false]);
  expect(verifies(records.entry, value)).toEqual([false, true]);
});

describe("a pipeline's key files must belong together", () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ type: "pkcs8", format: "pem" });
  test.each([
    [{ root: stranger.pems.root.publicKey }, "list is not a key list that root signed"],
    [{ root: keys.pems.root.privateKey }, "root holds a private key"],
    [{ list: Buffer.from(sign(records.keyList, keys.list.value, keys.signer)).toString() }, "list is not a key list"],
    [{ signing: stranger.pems.pipeline.privateKey }, "signing is not in list"],
    [{ signing: rsa }, "signing is not an Ed25519 key"],
  ])("case %#", (changes, message) => {
    const texts = {
      root: keys.pems.root.publicKey,
      list: keys.list.bytes.toString(),
      signing: keys.pems.pipeline.privateKey,
      ...changes,
    };
    const files = Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, { name, text }]));
    expect(() => pipelineKeysFrom(files)).toThrow(message);
  });
});
