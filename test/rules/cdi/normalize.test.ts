import { describe, expect, test } from "vitest";
import { readSpec, readSpecFile } from "../../../rules/cdi/read.ts";
import { formatProblem } from "../../../rules/documents/problems.ts";
import { checkFile, suppliedBy } from "../../../rules/upload/check-file.ts";

// The texts are what sigs.k8s.io/yaml 1.6.0 gives the CDI library.

const specWith = (edits: string, { name = "card", version = "1.1.0", rest = "" } = {}) =>
  `cdiVersion: ${version}\nkind: example.com/card\n${rest}\ndevices:\n  - name: ${name}\n    containerEdits: ${edits}\n`;
const hookWith = (args: string) => specWith(`{hooks: [{hookName: prestart, path: /hook, args: [${args}]}]}`);

const readers = {
  "a node's folder": (bytes: Buffer) => readSpecFile(bytes),
  "an upload": (bytes: Buffer) => {
    const { errors, documents } = checkFile(bytes);
    // A node reads what the catalog holds.
    const specs = suppliedBy(documents).map(({ body }) => readSpec(JSON.parse(JSON.stringify(body))).value);
    return { specs, problems: [...errors, ...documents.flatMap((it) => it.errors)] };
  },
};

describe.each(Object.entries(readers))("in %s", (_, read) => {
  function specsIn(text: string | Buffer) {
    const { specs, problems } = read(Buffer.from(text));
    expect(problems).toEqual([]);
    return specs;
  }
  const editsIn = (text: string | Buffer) => specsIn(text)[0].devices[0].containerEdits;
  const problemsIn = (text: string) => read(Buffer.from(text)).problems.map((it) => formatProblem("f.yaml", it));

  test.each([
    { "0": "0", "-0": "0", "+5": "5", "0644": "420", "0o17": "15", "0x1F": "31", "0b101": "5", "1_000": "1000" },
    { yes: "true", No: "false", on: "true", y: "true", False: "false", "~": "", null: "" },
    { "1.0": "1", "1.10": "1.1", ".5": "0.5", "08": "8", "-0.0": "-0", "1e3": "1000", "3.14159265358979": "3.1415927" },
    { "0.0001": "0.0001", "0.00001": "1e-05", "1e-50": "0", "314951.62": "314951.62", "457181.11": "457181.12" },
    {
      "1000000": "1000000",
      "1e6": "1e+06",
      "1000000.0": "1e+06",
      "-1234567.0": "-1.234567e+06",
      "012345670": "2739128",
    },
    { "9007199254740992": "9007199254740992", "9007199254740993": "9007199254740993", "0123456789": "1.2345679e+08" },
    { "0xFFFFFFFFFFFFFFFF": "18446744073709551615", "18446744073709551616": "1.8446744e+19" },
    { "-9223372036854775808": "-9223372036854775808", "+9223372036854775808": "9.223372e+18" },
    { '!!int "9007199254740993"': "9007199254740993", "!!float 1000000": "1e+06", "999999": "999999" },
    { "1e39": "+Inf", ".inf": "+Inf", "-.inf": "-Inf", ".nan": "NaN", "1e400": "1e400" },
    {
      "2027-01-01": "2027-01-01",
      "12:30": "12:30",
      '"1e6"': "1e6",
      "a 1e6 b": "a 1e6 b",
      "&n 2e6": "2e+06",
      "*n": "2e+06",
    },
  ])("text is read as the library reads it: %j", (texts) => {
    expect(editsIn(hookWith(Object.keys(texts).join(", "))).hooks[0].args).toEqual(Object.values(texts));
  });

  test("every text field takes a number or a boolean, and a number field keeps its number", () => {
    const edits = `{deviceNodes: [{path: 1, hostPath: 2, uid: 1e6}], mounts: [{hostPath: 3, containerPath: 4, type: 5, options: [no]}],
      hooks: [{hookName: prestart, path: 6}], netDevices: [{hostInterfaceName: 7, name: 8}],
      intelRdt: {closID: 9, l3CacheSchema: 10, memBwSchema: 11, schemata: [12]}}\n    annotations: {slot: 3}`;
    const [spec] = specsIn(specWith(edits, { name: "0", rest: "annotations: {shared: true, 0x10: 1.5, yes: }" }));
    expect(spec.annotations).toEqual({ shared: "true", "16": "1.5", true: "" });
    expect(spec.devices).toEqual([
      {
        name: "0",
        annotations: { slot: "3" },
        containerEdits: {
          deviceNodes: [{ path: "1", hostPath: "2", uid: 1_000_000 }],
          mounts: [{ hostPath: "3", containerPath: "4", type: "5", options: ["false"] }],
          hooks: [{ hookName: "prestart", path: "6" }],
          netDevices: [{ hostInterfaceName: "7", name: "8" }],
          intelRdt: { closID: "9", l3CacheSchema: "10", memBwSchema: "11", schemata: ["12"] },
        },
      },
    ]);
  });

  test("JSON, UTF-16 and later documents are read the same way", () => {
    const json =
      '{"cdiVersion":"0.5.0","kind":"a.com/b","devices":[{"name":9007199254740993,"containerEdits":{"env":["A=1"]}}]}';
    const namesIn = (text: string | Buffer) => specsIn(text).map(({ devices }) => devices[0].name);
    expect(namesIn(json)).toEqual(["9007199254740993"]);
    expect(namesIn(Buffer.from(`\ufeff${json}`, "utf16le"))).toEqual(["9007199254740993"]);
    const names = ["9007199254740993", "9007199254740995"];
    expect(namesIn(names.map((name) => specWith("{env: [A=1]}", { name })).join("---\n"))).toEqual(names);
  });

  test("a large number keeps its text through a merge, and under a key that is one", () => {
    const rest = "annotations: {<<: {a: 1000000, b: 1000000}, b: 1e6, 9007199254740993: 2000000}";
    const [{ annotations }] = specsIn(specWith("{env: [A=1]}", { rest }));
    expect(annotations).toEqual({ a: "1000000", b: "1e+06", "9007199254740993": "2000000" });
  });

  test("a field's name may be in any letter case", () => {
    const text = specWith("{additionalGIDs: [5], intelRDT: {closId: 1e6}}");
    const shouted = text.replace(/cdiVersion|kind|devices|name|containerEdits/g, (name) => name.toUpperCase());
    expect(editsIn(shouted)).toEqual({ additionalGids: [5], intelRdt: { closID: "1e+06" } });
  });

  test.each([
    ["{intelRdt: {}}", { intelRdt: {} }],
    ["{additionalGids: [~], mounts: }", { additionalGids: [0] }],
    [
      "{hooks: [{hookName: prestart, path: /h, timeout: -1}]}",
      { hooks: [{ hookName: "prestart", path: "/h", timeout: -1 }] },
    ],
  ])("%s is an edit", (edits, expected) => {
    expect(editsIn(specWith(edits))).toEqual(expected);
  });

  test.each([
    [hookWith("[1]"), "f.yaml:6: devices[0].containerEdits.hooks[0].args[0]: expected text, found a list"],
    [specWith("{env: [A=1]}", { name: "{a: 1}" }), "f.yaml:5: devices[0].name: expected text, found a mapping"],
    [specWith("{env: [A=1]}", { rest: "annotations: {a: []}" }), "annotations.a: expected text, found a list"],
    [specWith("{env: [A=1]}", { name: "~" }), "devices[0].name: missing"],
    [specWith("{env: [A=1]}", { name: "0", version: "0.4.0" }), "it needs version 0.5.0"],
    [specWith("{env: [A=1]}", { version: "1.0" }), 'cdiVersion: "1" is not allowed. Write 0.3.0 or'],
    [specWith("{env: [5]}"), "Write NAME=VALUE."],
    [specWith("{env: [~]}"), "Write NAME=VALUE."],
    [specWith("{deviceNodes: [~]}"), "deviceNodes[0]: missing"],
    [specWith('{deviceNodes: [{path: /d, major: "1"}]}'), "major: expected a number"],
    [specWith("{deviceNodes: [{path: /d, major: 1, minor: -1}]}"), "Give 0 or more."],
    [specWith("{deviceNodes: [{path: /d, permissions: yes}]}"), "Give letters from rwm"],
    [specWith("{env: [A=1], Env: [B=1]}"), "Env: unknown field"],
    [specWith("{ENV: [A=1], Env: [B=1]}"), "Env: unknown field"],
    [specWith("{env: [A=1], mount: []}"), "Did you mean mounts?"],
  ])("case %# is refused", (text, message) => {
    expect(problemsIn(text)).toEqual([expect.stringContaining(message)]);
  });
});
