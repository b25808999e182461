import { expect, test } from "vitest";
import { trustedRootFrom } from "../../../rules/signatures/trusted-root.ts";
import { mockSigstore } from "../../support/sigstore.ts";

const { json } = await mockSigstore();
const hashOf = (bytes) => trustedRootFrom(Buffer.from(bytes), "root.json").hash;

test("a root is the same root however its file was saved", () => {
  const text = JSON.stringify(json, null, 2);
  const saved = [
    JSON.stringify(json),
    text.replaceAll("\n", "\r\n"),
    `\ufeff${text}`,
    Buffer.from(`\ufeff${text}`, "utf16le"),
  ];
  expect(new Set(saved.map(hashOf)).size).toBe(1);
  expect(hashOf(JSON.stringify({ ...json, tlogs: [] }))).not.toBe(hashOf(text));
});

test.each([
  ["", "root.json is not a trusted root."],
  ["null", "root.json is not a trusted root."],
  [JSON.stringify({ ...json, tlogs: [{}] }), "root.json is not a trusted root."],
  ['{"signed": {"_type": "root"}}', "names a certificate authority"],
  [JSON.stringify({ ...json, certificateAuthorities: [] }), "names a certificate authority"],
])("an unusable root is refused (%#)", (text, message) => {
  expect(() => hashOf(text)).toThrow(message);
});
