import { createPublicKey, ECDH, generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { keyIdOf } from "../../../rules/catalog/keys.ts";
import { cosignKeyFrom } from "../../../rules/signatures/cosign-key.ts";

const pem = (type, options?, half = "publicKey") =>
  generateKeyPairSync(type, options)[half].export({ type: half === "publicKey" ? "spki" : "pkcs8", format: "pem" });
const good = pem("ec", { namedCurve: "P-256" });

test("a key is the same key however its file was saved", () => {
  const saved = [
    good,
    good.replaceAll("\n", "\r\n"),
    `\ufeff${good}`,
    `The vendor's key\n${good.replace(/^/gm, "  ")}`,
  ].map((text) => Buffer.from(text));
  const ids = [...saved, Buffer.from(`\ufeff${good}`, "utf16le")].map((bytes) => cosignKeyFrom(bytes, "k.pub").id);
  expect(new Set(ids).size).toBe(1);
});

test("a key is the same key with its point compressed", () => {
  const der = createPublicKey(good).export({ type: "spki", format: "der" });
  const point = ECDH.convertKey(der.subarray(-65), "prime256v1", undefined, undefined, "compressed");
  const compressed = Buffer.concat([Buffer.from([0x30, 57]), der.subarray(2, 23), Buffer.from([3, 34, 0]), point]);
  const text = `-----BEGIN PUBLIC KEY-----\n${compressed.toString("base64")}\n-----END PUBLIC KEY-----`;
  expect(cosignKeyFrom(Buffer.from(text), "k.pub").id).toBe(keyIdOf(createPublicKey(good)));
});

test.each([
  ["", "k.pub is not a public key"],
  [pem("ec", { namedCurve: "P-256" }, "privateKey"), "k.pub is not a public key"],
  [Buffer.from(good, "utf16le"), /k.pub cannot be read: .* byte-order mark. Save the file as UTF-8/],
  [good + good, "holds several keys"],
  [pem("ed448"), "cannot check"],
  [pem("ec", { namedCurve: "secp256k1" }), "cannot check"],
  [pem("rsa", { modulusLength: 1024 }), "cannot check"],
])("an unusable key is refused (%#)", (text, message) => {
  expect(() => cosignKeyFrom(Buffer.from(text), "k.pub")).toThrow(message);
});
