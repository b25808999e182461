import { describe, expect, test } from "vitest";
import { editField } from "../../../rules/documents/edit-field.ts";
import { readDocuments, readManifest } from "../../../rules/documents/read.ts";
import { editDocuments } from "../../../rules/documents/write.ts";
import { uploadLimits } from "../../../schemas/limits.ts";
import { documentsIn } from "../../support/objects.ts";

const read = (text: string) => readManifest(Buffer.from(text));

describe("a separator ends a document", () => {
  test.each([
    "\n---# Source: a.yaml\n",
    "\n---#note\n",
    '\n---# a: "b"\n',
    "\r\n---# a: b\r\n",
    "\n---\u00a0\n",
    "\n---\u3000# a: b\n",
    "\n---\n---# a: b\n",
    "\n---\n\ufeff",
    "\n\ufeff---\n",
    "\r---\r",
    "\n...\n%YAML 1.1\n---\n",
  ])("%j", (separator) => {
    expect(documentsIn(`a: 1${separator}a: 2\n`)).toEqual([{ a: 1 }, { a: 2 }]);
  });

  test("and keeps the lines below it in their places", () => {
    expect(read("a: 1\n---# b: c\n\nd: 2\n").documents[1].locate({ path: ["d"] }).line).toBe(4);
  });

  test("but not where it is indented", () => {
    expect(documentsIn("a: |\n  ---# b\n  ---c\n")).toEqual([{ a: "---# b\n---c\n" }]);
  });
});

test.each([
  ["a key that is repeated below a merge", "a: 1\n<<: {a: 2}\na: 3", { a: 3 }],
  ["a number as a key below a merge", "<<: {80: a}\n80: b", { 80: "b" }],
  ["a key with no value below a merge", "{<<: {a: 1, b: 2}, a, b: 3}", { b: 3 }],
  ["two merges", "<<: {a: 1, b: 1}\n<<: {a: 2}", { a: 2, b: 1 }],
  ["a merge as an item", "a: [b, <<: {c: 1}]", { a: ["b", { c: 1 }] }],
  ["a merge with its tag", "a: 1\n!!merge <<: {a: 2}", { a: 2 }],
  ["a merge with the empty tag", 'a: 1\n! "<<": {a: 2}', { a: 2 }],
  ["the merge tag on another key", "!!merge b: {a: 2}", { b: { a: 2 } }],
  ["<< through an alias", "a: &m <<\n*m : {a: 2}", { a: "<<", "<<": { a: 2 } }],
  ["a key that ends like a merge", 'a: 1\n"\\0<<0": {a: 2}', { a: 1, "\0<<0": { a: 2 } }],
  ["one boolean key in two spellings", "yes: 1\ntrue: 2", { true: 2 }],
  ["tags that mean nothing", 'a: !plain "false"\nb: !x\nc: !!map', { a: "false", b: "", c: "" }],
  ["CRLF that was converted twice", "a: |\r\r\n  b\r\r\n  c\r\r\n", { a: "b\nc\n" }],
  ["half of a surrogate pair", '{"a": "\\ud800"}', { a: "\ufffd" }],
  ["a line separator in JSON", '{"a": "\u2028"}', { a: "\u2028" }],
  ["an empty item in one list", "a:\n-\n- b # -\n-\nc: 1", { a: [undefined, "b", undefined], c: 1 }],
  [
    "an item whose kind is empty",
    'apiVersion: v1\nkind: PodList\nitems: [{kind: "", apiVersion: null}]',
    { apiVersion: "v1", kind: "Pod" },
  ],
  ["a custom kind named List", "kind: List\nspec: {a: 1}", { kind: "List", spec: { a: 1 } }],
  ["a value beside its separator", "--- {a: 1}", { a: 1 }],
  ["a last line one byte short of kubectl's buffer", `a: 1\n${"a: 2".padEnd(4095)}`, { a: 2 }],
])("%s is read", (_, text, value) => {
  expect(documentsIn(text)).toEqual([value]);
});

test.each([
  ["a: 1\n---a: 2", 2, "text follows ---"],
  ["a: 1\n----\na: 2", 2, "text follows ---"],
  ['---# a: "\nitems: [] #"\nkind: Pod', 1, "separator as a key"],
  ['{"a": 1}\n---# a: "\nitems: [] #"\nkind: Pod', 2, "separator as a key"],
  ["a: 1\r---# b: c\rd: 2", 2, "separator as a key"],
  ["a: 1\n--- #\ritems: []\nkind: Pod", 2, "carriage return"],
  ["a: 1\n\ufeffa: 2", 2, "U+FEFF"],
  ["---\n\ufeffitems: []\nkind: Pod", 2, "U+FEFF"],
  ['{"a": 1,\n\ufeff"a": 2}', 2, "U+FEFF"],
  ["{a: b\u2028}", 1, "U+2028"],
  ["a: 1\n# note\u2028b: 2\n", 2, "U+2028"],
  [`a: 1\n${"a: 2".padEnd(4096)}`, 2, "drop this last line"],
  ["items:\n- args:\n  -\n- kind: Pod", 4, "item above this one is empty"],
  ["a:\n  {?b: 1}", 2, "leading ?"],
  ["a: {!!str :b}", 1, "leading ? or :"],
  ["a: {b: true,\n  b:}", 2, "colon with no space"],
  ["a: 1\n&b?c d: 1", 2, "anchor's name"],
  ["a: &b {c: &b {d: 1}}\ne: *b", 1, "used again inside"],
  ['a: "b\\\n\n  c"', 1, "blank line"],
  ["a: !!str\n  true", 1, "tag has no value"],
  ["a: !!int\n  1", 1, "tag has no value"],
  ["a: &b\n!!binary Yw==: 1", 1, "tag has no value"],
  ["a: 1\nb: !", 2, "tag has no value"],
  ['a: !<?> "true"', 1, "tags the meaning"],
  ["a: 1\n...\n%TAG !! tag:b,1:\n---\nc: !!bool true", 3, "tags the meaning"],
  ['"1": a\n1: b', 2, "written in two ways"],
  ['<<: {true: a}\n"true": b', 1, "written in two ways"],
  ["a: 1\n1e6: b", 2, "respell"],
  ["a: 1\n? 1e6\n: b", 2, "respell"],
  ['a: {1, "1": b}', 1, "written in two ways"],
  ["a: 1\n[kind]: b", 2, "key is a list"],
  ["a: 1\n<<: b", 2, "other than a mapping"],
  ["a: 1\n---\nb: &b {<<: *b}", 3, "nested deeper"],
])("case %# is refused at its line", (text, line, message) => {
  expect(read(text).problem).toMatchObject({ line, message: expect.stringContaining(message) });
});

describe("an upload or a configuration, which kubectl never reads,", () => {
  const readOwn = (text: string) => readDocuments(Buffer.from(text), uploadLimits);

  test.each([
    ["may be joined from files with byte-order marks", "# a\n\ufeffa: 1\r\n\ufeffb: 2\n\ufeff", [{ a: 1, b: 2 }]],
    ["may mix line endings", "a: 1\n---\ra: 2\n", [{ a: 1 }, { a: 2 }]],
    ["may hold a pasted line separator", '# a\u2028b: 1\nc: "d\u2028---e"', [{ c: "d\u2028---e" }]],
    ["may end in a line of any length", `a: 1\n${"b: 2".padEnd(4096)}`, [{ a: 1, b: 2 }]],
    ["may open with any comment", '---# a: "b"\nc: 1', [{ c: 1 }]],
    ["follows YAML inside brackets", "a: [?b]\nc: {d:}", [{ a: ["?b"], c: { d: undefined } }]],
  ])("%s", (_, text, values) => {
    expect(read(text).problem).toBeDefined();
    expect(readOwn(text).documents.map(({ value }) => value)).toEqual(values);
  });

  test.each([
    ["a: 1\n---a: 2", "text follows ---"],
    ["a:\n- b:\n  -\n- c", "item above this one is empty"],
    ["a: !!str\n  true", "tag has no value"],
  ])("is refused where it would be misread: %j", (text, message) => {
    expect(readOwn(text).problem.message).toContain(message);
  });

  test("can be edited with its marks", () => {
    expect(editDocuments(Buffer.from("a: 1 # one\n\ufeffb: 2\n"), [{ a: 1, b: 3 }])).toBe("a: 1 # one\nb: 3\n");
  });
});

test.each([
  ["a: {b, c: 1, c: 2}", [["a", "c"]]],
  ["<<: {a: 1, a: 2}\n<<: {b: 1}\nb: 2", [["<<", "a"]]],
])("the repeated keys of %j are found", (text, paths) => {
  expect(
    read(text)
      .documents[0].repeatedKeys()
      .map(({ path }) => path),
  ).toEqual(paths);
});

test("merges of merges cannot take long", () => {
  const levels = Array.from({ length: 5 }, (_, at) => `k${at + 1}: &k${at + 1} {<<: [${`*k${at},`.repeat(9)}]}`);
  const keys = Array.from({ length: 1000 }, (_, at) => `a${at}: 1`);
  const limits = { ...uploadLimits, aliasExpansions: 1e9 };
  const { problem } = readDocuments(Buffer.from([`k0: &k0 {${keys}}`, ...levels].join("\n")), limits);
  expect(problem.message).toContain("aliases add more");
});

test("an edit finds the documents that the reader does, and keeps their comments", () => {
  const edited = editDocuments(Buffer.from("a: 1 # one\n---# Source: b\na: 2\n"), [{ a: 1 }, { a: 3 }]);
  expect(documentsIn(edited)).toEqual([{ a: 1 }, { a: 3 }]);
  expect(edited).toMatch(/# one.*# Source: b/s);
  expect(editField(Buffer.from("a: 1\n---# b: c\nd: 2\n"), "a", 2)).toBeUndefined();
});
