import fc from "fast-check";
import { expect, test } from "vitest";
import { withoutUnset } from "../../../rules/documents/values.ts";
import { editDocuments } from "../../../rules/documents/write.ts";
import { seeded, word } from "../../support/arbitrary-pods.ts";
import { sentByKubectl } from "../../support/manifests/kubectl.ts";
import { describeWith } from "../../support/needs.ts";
import { documentsIn, yaml } from "../../support/objects.ts";

const header = "apiVersion: example.com/v1\nkind: Probe\nmetadata: {name: probe}\n";

async function readByKubectl(body: string) {
  const [object] = await sentByKubectl(["-f", "-"], header + body);
  return withoutUnset(object.x);
}

async function expectAgreement(body: string) {
  // Through JSON, as kubectl's answer has come: it has no -0.
  const ours = withoutUnset(JSON.parse(JSON.stringify(documentsIn(header + body)[0].x)));
  expect(ours).toEqual(withoutUnset(JSON.parse(JSON.stringify(await readByKubectl(body)))));
}

const listOf = (scalars: string[]) => `x:\n${scalars.map((scalar) => `  - ${scalar}\n`).join("")}`;

describeWith(["kubectl"], "YAML is read as kubectl reads it", () => {
  test("the scalars on which YAML's versions disagree", async () => {
    const scalars =
      "0644 0o644 089 0x1F 0b11 -0b11 0b-1 1_000 yes No ON off y n tRue ~ Null . e3 1e3 .5 5. +1 1e999 12:30 2027-01-01";
    await expectAgreement(listOf([...scalars.split(" "), "2027-01-01T00:00:00Z", "1.2.3", "=", "0xFFFFFFFFFFFFFFFFF"]));
    expect(documentsIn(listOf(["0644", "yes", ".", "e3", "12:30", "2027-01-01"]))[0].x).toEqual([
      420,
      true,
      ".",
      "e3",
      "12:30",
      "2027-01-01",
    ]);
  });

  test("random scalars that look like numbers", async () => {
    const scalar = fc.string({ unit: fc.constantFrom(..."00112789_.+-eExXbBoOfn"), minLength: 1, maxLength: 6 });
    await expectAgreement(listOf(fc.sample(scalar, { ...seeded, numRuns: 20_000 }).filter((text) => text !== "-")));
  });

  test.each([
    ["a closing bracket at the key's own indent", 'x:\n  a: [\n  "b",\n  "c"\n  ]\n'],
    ["a quoted line that is not indented", "x:\n  a: 'b\nc'\n"],
    ["a comment with no space before it", 'x: "a"#c\n'],
    ["a repeated key", "x: {a: 1, a: 2}\n"],
    ["a merge below a key, which it overrides", "b: &b {a: 2}\nx:\n  a: 1\n  <<: *b\n"],
    ["a merge above a key", "b: &b {a: 2, c: 3}\nx:\n  <<: *b\n  a: 1\n"],
    ["a list of merges", "b: &b {a: 2}\nc: &c {a: 3, d: 4}\nx:\n  <<: [*b, *c]\n"],
    ["<< as a value, and as a quoted key", 'x: {a: <<, "<<": 1}\n'],
    ["keys that are not strings", "x: {on: 1, 010: 2, 1.50: 3}\n"],
    ["tags", 'x: [!!str 12, !!int "12", !!float 1, !!bool yes, !!binary aGk=, !custom 12]\n'],
    ["block scalars", "x:\n  - |+\n    a\n\n  - >-\n    b\n    c\n\n    d\n  - |2\n      e\n"],
  ])("%s", (_, body) => expectAgreement(body));

  test("and written so that kubectl reads it back", async () => {
    const awkward = fc.string({ unit: fc.constantFrom(..."a \n\t:#-'\"|0_.\r\u0085\u007f\ufeff"), maxLength: 6 });
    const x = fc.sample(fc.oneof(word, awkward), { ...seeded, numRuns: 5000 });
    expect(await readByKubectl(yaml({ x }))).toEqual(x);
    expect(documentsIn(yaml({ x }))).toEqual([{ x }]);
  });

  test("also inside brackets that are edited in place, and under any key", async () => {
    const awkward = fc.string({ unit: fc.constantFrom(..."a1 :?<-.,#!&"), minLength: 1, maxLength: 3 });
    const words = fc.sample(awkward, { ...seeded, numRuns: 3000 });
    const x = { list: ["a", ...words], keys: words.map((key) => ({ [key]: 1 })) };
    const edited = editDocuments(Buffer.from("x:\n  list: [a]\n"), [{ x }]);
    expect(edited).toContain("list: [a, ");
    expect(await readByKubectl(edited)).toEqual(x);
  });
});
