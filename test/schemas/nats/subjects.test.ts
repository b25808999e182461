import fc from "fast-check";
import { expect, test } from "vitest";
import { records } from "../../../schemas/nats/records.ts";
import { fileFilter, fileOfKey } from "../../../schemas/nats/subjects.ts";
import { formDecode } from "../../../schemas/nats/work.ts";
import { seeded } from "../../support/arbitrary-pods.ts";

test("any path makes a valid key of its own", () => {
  const path = fc.string({
    unit: fc.oneof(fc.constantFrom(..."/.*> =3D"), fc.string({ unit: "binary", minLength: 1, maxLength: 1 })),
  });
  fc.assert(
    fc.property(path, (path) => {
      const key = records.entry.key({ source: "main", path });
      expect(key).toMatch(/^files(\.[\w=-]+)+$/);
      expect(fileOfKey(key)).toEqual({ source: "main", path });
    }),
    seeded,
  );
});

test("a folder is one wildcard, which does not reach its namesakes", () => {
  const filters = ["", "a.b/"].map((path) => fileFilter({ source: "main", path, below: true }));
  expect(filters).toEqual(["files.main.>", "files.main.a=2Eb.>"]);
});

test.each(["files.main.=61", "files.main.=FF", "index.main.0"])("%s is no file's key", (key) => {
  expect(fileOfKey(key)).toBeUndefined();
});

test("keys in S3's events are form-encoded", () => {
  expect(["a+b%2Bc%2Fd", "caf%C3%A9", "100%", "a&b=c"].map(formDecode)).toEqual(["a b+c/d", "café", "100%", "a&b=c"]);
});
