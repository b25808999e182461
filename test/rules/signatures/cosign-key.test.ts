import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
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

test.each([
  ["", "k.pub is not a public key"],
  [pem("ec", { namedCurve: "P-256" }, "privateKey"), "k.pub is not a public key"],
  [Buffer.from(good, "utf16le"), /k.pub cannot be read: .* byte-order mark. Save the file as UTF-8/],
  [good + good, "holds several keys"],
  [pem("ed25519"), "cannot check"],
  [pem("rsa", { modulusLength: 1024 }), "cannot check"],
])("an unusable key is refused (%#)", (text, message) => {
  expect(() => cosignKeyFrom(Buffer.from(text), "k.pub")).toThrow(message);
});
