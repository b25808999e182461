import { generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { open, seal } from "../../../rules/catalog/envelope.ts";
import { openEntry } from "../../../rules/catalog/open-entry.ts";
import { pipelineKeysFrom } from "../../../rules/catalog/pipeline-keys.ts";
import { records } from "../../../schemas/catalog.ts";
import { catalogKeys } from "../../../schemas/subjects.ts";
import { entry, makeKeys } from "../../support/signing.ts";

const [keys, stranger] = [makeKeys(), makeKeys()];
const value = entry({ names: ["a"] });
const sealed = seal(records.entry, value, keys.signer);
const edited = (bytes, changes) =>
  Buffer.from(JSON.stringify({ ...JSON.parse(Buffer.from(bytes).toString()), ...changes }));

test("a record opens as it was sealed, without the fields that a later release added", () => {
  const newer = seal(records.entry, { ...value, addedLater: 1 }, keys.signer);
  expect(open(records.entry, newer, keys.keyring)).toEqual({ value, keyId: keys.signer.keyId, bytes: newer });
});

test.each([
  ["untrusted", "by a stranger", seal(records.entry, value, stranger.signer)],
  [
    "untrusted",
    "by a stranger under our key's id",
    seal(records.entry, value, { ...stranger.signer, keyId: keys.signer.keyId }),
  ],
  [
    "untrusted",
    "then changed",
    edited(sealed, { payload: Buffer.from(JSON.stringify({ ...value, generation: 99 })).toString("base64") }),
  ],
  ["untrusted", "by no one", edited(sealed, { signatures: [] })],
  [
    "untrusted",
    "as a verdict, then relabelled",
    edited(seal(records.verdict, value, keys.signer), { payloadType: records.entry.payloadType }),
  ],
  ["invalid", "as a verdict", seal(records.verdict, value, keys.signer)],
  ["invalid", "in a later format", seal({ payloadType: "application/vnd.hallpass.entry.v2+json" }, value, keys.signer)],
  ["invalid", "but malformed", seal(records.entry, { source: 1 }, keys.signer)],
  ["invalid", "not at all", Buffer.from("junk")],
])("%s: signed %s", (code, _, bytes) => {
  expect(() => open(records.entry, bytes, keys.keyring)).toThrow(expect.objectContaining({ code }));
});

test("an entry counts only under its own key", () => {
  expect(openEntry(catalogKeys.file(value), sealed, keys.keyring)).toBeDefined();
  expect(openEntry(catalogKeys.file({ ...value, path: "b.yaml" }), sealed, keys.keyring)).toBeUndefined();
});

describe("a pipeline's key files must belong together", () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ type: "pkcs8", format: "pem" });
  test.each([
    [{ root: stranger.pems.root.publicKey }, "list is not a key list that root signed"],
    [{ root: keys.pems.root.privateKey }, "root holds a private key"],
    [{ list: Buffer.from(seal(records.keyList, keys.list.value, keys.signer)).toString() }, "list is not a key list"],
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
