import { describe, expect, test } from "vitest";
import { decodeText } from "../../../rules/documents/decode.ts";
import { readDocuments } from "../../../rules/documents/read.ts";
import { manifestLimits, uploadLimits } from "../../../schemas/limits.ts";
import { documentsIn } from "../../support/objects.ts";

const read = (text, limits = uploadLimits) => readDocuments(Buffer.from(text), limits);
const clean = "kind: A\nscript: |\n  one\n  twö\n";
const utf16 = (text) => Buffer.from(text, "utf16le");

describe("a file reads the same however it was saved", () => {
  test.each([
    ["a byte-order mark", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["UTF-16LE", utf16(`\ufeff${clean}`)],
    ["UTF-16BE", utf16(`\ufeff${clean}`).swap16()],
    ["empty documents", `---\n# Source: a\n---\n${clean}---\n---\nnull\n`],
    ["a mark after a separator", `---\n\ufeff${clean}`],
    ["null fields", `${clean}other: null\nempty:\n`],
    ["JSON with tabs", JSON.stringify({ kind: "A", script: "one\ntwö\n" }, null, "\t")],
    ["a JSON array", '[{"kind": "A", "script": "one\\ntw\\u00f6\\n"}]'],
    ["a List in a List", 'kind: List\nitems:\n- kind: List\n  items: [{kind: A, script: "one\\ntwö\\n"}]'],
    ["a typed list", 'kind: AList\nitems: [{script: "one\\ntwö\\n"}]'],
  ])("with %s", (_, content) => {
    expect(documentsIn(content)).toEqual([{ kind: "A", script: "one\ntwö\n" }]);
  });

  test("as a stream of JSON objects", () => {
    const { documents } = read('{"a": "}\\""}\n{\n  "b": 2\n}{"c": 3}');
    expect(documents.map(({ value }) => value)).toEqual([{ a: '}"' }, { b: 2 }, { c: 3 }]);
    expect(documents[1].locate({ path: ["b"] }).line).toBe(3);
  });
});

test.each([
  ["UTF-16LE without a mark", utf16("kind: A\n"), "has zero bytes, like UTF-16 without a byte-order mark"],
  ["UTF-16BE without a mark", utf16(clean).swap16(), "has zero bytes, like UTF-16 without a byte-order mark"],
  ["UTF-16 that is cut short", utf16(`\ufeff${clean}`).subarray(0, -1), "is not valid UTF-16LE"],
  ["Latin-1", Buffer.from(clean, "latin1"), "is not valid UTF-8"],
])("%s is refused, with the cause and the remedy", (_, bytes, cause) => {
  expect(read(bytes).problem).toMatchObject({ message: `the text ${cause}`, remedy: "Save the file as UTF-8." });
  expect(() => decodeText(bytes)).toThrow(`the text ${cause}. Save the file as UTF-8.`);
});

test("a replacement character is text like any other", () => {
  expect(decodeText(Buffer.from("a\ufffd"))).toBe("a\ufffd");
});

test("a key named __proto__ is only a key", () => {
  const [{ value }] = read("__proto__: {kind: Pod}").documents;
  expect(value.kind).toBeUndefined();
  expect(Object.keys(value)).toEqual(["__proto__"]);
});

test.each([
  [["top"], 3],
  [["list", 1, "b"], 8],
  [["list", 1, "absent"], 7],
  [["flow", 1], 10],
  [["absent"], 3],
])("the field %j is traced to line %i", (path, line) => {
  const text = "a: 1\n---\ntop: 1\nlist:\n  - a: 1\n  # comment\n  - a:\n    b: 2\nflow: [x,\n  y]\n";
  expect(read(text).documents[1].locate({ path }).line).toBe(line);
});

describe("an unreadable file is refused with its line and a remedy", () => {
  test.each([
    ["a: 1\nb:\n\tc: 2\n", 3, "Indent with spaces"],
    ["a: 1\nb: [1, 2\n", 2, "brackets"],
    ["a: 1\n{{- if .Values.b }}\nb: 2\n", 2, "helm template"],
    [Buffer.from("a: 1\nb: caf\xe9\n", "latin1"), 2, "UTF-8"],
    ["a: 1\nb: *nowhere\n", 2, "Check"],
    ["```yaml\na: 1\n```\n", 1, "Markdown fence"],
    ["a:\u00a01\nb: 2\n", 2, "no-break spaces"],
    ['// note\n{\n  "a": 1\n}', 3, "// comments"],
  ])("%j", (content, line, remedy) => {
    expect(read(content).problem).toMatchObject({ line, remedy: expect.stringContaining(remedy) });
  });

  test("plain text", () => {
    expect(read("Release installed.").problem.message).toContain("plain text");
  });
});

describe("a limit admits a file at it, and names itself past it", () => {
  const aliases = (count) =>
    `a: &a [1]\nb: &b x\nc: [${Array.from({ length: count }, (_, at) => (at % 2 ? "*a" : "*b"))}]`;
  const block = (depth) => Array.from({ length: depth }, (_, at) => `${" ".repeat(at)}a:`).join("\n");
  test.each([
    ["512 KiB", 512 * 1024, (bytes) => `a: ${"x".repeat(bytes - 3)}`],
    ["limit of 100", 100, (count) => "a: 1\n---\n".repeat(count)],
    ["limit of 100", 100, (count) => `kind: List\nitems: [${"{a: 1},".repeat(count)}]`],
    ["limit of 64", 64, (depth) => `a: ${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}`],
    ["limit of 64", 64, block],
    ["limit of 100", 100, aliases],
  ])("%s", (name, limit, make) => {
    expect(read(make(limit)).problem).toBeUndefined();
    expect(read(make(limit + 1)).problem.message).toContain(name);
  });

  const laughs = Array.from({ length: 12 }, (_, at) => `k${at + 1}: &k${at + 1} [${`*k${at},`.repeat(9)}]`).join("\n");
  test.each([
    ["aliases of aliases", `k0: &k0 [x]\n${laughs}`, /aliases expand/],
    ["an alias that holds itself", "a: &a [*a, *a]", /nested deeper/],
    ["endless brackets", `a: ${"[".repeat(200_000)}`, /nested deeper/],
  ])("%s cannot exhaust memory or the stack", (_, text, message) => {
    for (const limits of [uploadLimits, manifestLimits]) expect(read(text, limits).problem.message).toMatch(message);
  });

  test("nor can a few aliases of something large", () => {
    expect(read(`a: &a [${"1,".repeat(50_000)}]\nb: [${"*a,".repeat(90)}]`).problem.message).toContain(
      "aliases add more",
    );
  });
});
