import { expect, test } from "vitest";
import { sign } from "../../../rules/catalog/envelope.ts";
import { indexParts, partOmitting } from "../../../rules/catalog/source-index.ts";
import { limits } from "../../../schemas/limits.ts";
import { records } from "../../../schemas/nats/records.ts";
import { makeKeys } from "../../support/signing.ts";

const wrapped = (parts) => parts.map((value) => ({ value }));

test("a large listing is cut into parts that fit, and that between them cover every path", () => {
  const paths = Array.from({ length: 20_000 }, (_, at) => `${"folder/".repeat(8)}${at}.yaml`);
  const parts = wrapped(indexParts("main", paths, 5));
  const { signer } = makeKeys();

  expect(parts.length).toBeGreaterThan(2);
  for (const { value } of parts)
    expect(sign(records.indexPart, value, signer).length).toBeLessThan(limits.catalogEntryBytes);
  expect(paths.filter((path) => partOmitting(parts, path))).toEqual([]);
  expect(["", "~", ...paths.map((path) => `${path}x`)].filter((path) => !partOmitting(parts, path))).toEqual([]);
  // A missing part says nothing about its range.
  expect(partOmitting(parts.slice(1), "a.yaml")).toBeUndefined();
});

test("the newest part that covers a path decides", () => {
  const parts = wrapped([...indexParts("main", ["new.yaml"], 9), ...indexParts("main", ["old.yaml"], 5)]);
  expect([partOmitting(parts, "new.yaml"), partOmitting(parts, "old.yaml")]).toEqual([undefined, parts[0]]);
});
