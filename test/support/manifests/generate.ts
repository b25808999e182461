import { randomFrom } from "../random.ts";

const header = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}";
const anchors = "\nbase: [&a {a: 1, b: 2}, &b {b: 3, 8080: 4}]";

const breaks = ["\r", "\r\n", "\r\r\n", "\n\r", "\n\ufeff", "\u0085", "\u2028", "\u2029", "\n\n", "\n\t", "\n "];

const usualSeparators = [
  "---",
  "--- ",
  "---\t",
  "--- # note",
  "---#",
  "---# Source: a/b.yaml",
  "---#note",
  "---\n# Source: a",
  "...\n---",
  "---\n---",
  "---\nnull\n---",
  "\n---\n",
];
const oddSeparators = [
  ...[
    "----",
    "--- text",
    "---text",
    "--- |",
    "--- !!map",
    "--- &a",
    "--- {}",
    " ---",
    "--",
    "...",
    "... # c",
    "...#",
    "....",
    "",
  ],
  ...[
    "---\u00a0",
    "---\u3000# a: b",
    "---\f",
    "---\v#",
    "---\u200b",
    "---\ufeff",
    "\ufeff---",
    "\ufeff---# a: b",
    "---\n\ufeff# a: b",
  ],
  ...[
    "---\n---# a: b",
    '---\n---# a: "\nitems: [] #"',
    "---\n---# a: [\nz: 1 #\n]",
    "---# a: 'b'",
    "---\n\ufeffitems: []",
    "---\n\ufeff\ufeffz: 1",
  ],
  ...[
    "--- #\rz: 1",
    "\r---# a: b",
    "%YAML 1.1\n---",
    "...\n%YAML 1.2\n---",
    "...\n%TAG !! tag:x,1:\n---",
    "---\n[]\n---",
    "---\ntext\n---",
    "---\na: 1\n---",
  ],
];

const usualValues = [
  "true",
  "false",
  "yes",
  "1",
  "0644",
  "text",
  "two words",
  '"a # b"',
  "'it''s'",
  "null",
  "[]",
  "{}",
  "a:b",
  "http://a/#b",
  '"---"',
];
const oddKeys = [
  ...[
    "1",
    '"1"',
    "1.0",
    "0x1",
    "1e6",
    "0.123456789",
    ".inf",
    "yes",
    "true",
    '"true"',
    "on",
    "~",
    "[a]",
    "A",
    '"a"',
    '"\\x61"',
    "__proto__",
  ],
  ...[
    "<<",
    "<<",
    "<<",
    '"<<"',
    "! <<",
    '! "<<"',
    "!!merge <<",
    "!!merge a",
    "!!str <<",
    '"\\0<<0"',
    "*a ",
    "*b",
    "&a a",
    "&b <<",
  ],
  ...["?a", "? a", ":a", "!!str :a", "!!binary YQ==", "!!str a", "!x a", "&a:a b", "&a?a", "-a", "---", "...", "%a"],
];
const oddValues = [
  ...[
    "*a",
    "*b",
    "*a",
    "[*a, *b]",
    "<<",
    "",
    "",
    "?",
    "?a",
    "-",
    ":",
    "a:",
    "a #b",
    "a#b",
    '"a"#b',
    "=",
    "2001-01-01",
    "1e3",
    "1_0",
  ],
  ...[
    '"a\\\n\n b"',
    '"a\\\n b"',
    '"a\n\n b"',
    "'a\n---\nb'",
    '"a\n---#\nb"',
    "'a\n...\nb'",
    "'a \t\n\tb'",
    '"\\/\\e\\N\\_"',
    "a\n\n     b",
  ],
];
const properties = [
  "&a",
  "&a",
  "&b",
  "!",
  "!x",
  "!!str",
  "!!int",
  "!!bool",
  "!!null",
  "!!float",
  "!!map",
  "!!seq",
  "!!set",
  "!!binary",
  "!!timestamp",
  "!plain",
  "!<?>",
  "!<!>",
];
const splinters = [
  ..." \t\n\n:,#-?\"'[]{}|>&*!\\%",
  ": ",
  "- ",
  "? ",
  " #",
  "  ",
  "\n  ",
  "---",
  "\n---",
  "\n...\n",
  ...breaks,
];

const tokens = [
  ...Array(6).fill(["- ", "a: ", "b: ", "c"]).flat(),
  ..."-?:,[]{}|>'\"#\t ",
  "? ",
  ": ",
  "a:",
  "[]",
  "{a}",
  '"d"',
  "|+",
  ">2",
  "&a ",
  "*a ",
  "!x ",
  "<<: ",
  "...",
  " #",
];

const lineParts = [
  ["", "", "", "- ", "- ", "- - ", "? ", ": "],
  ["", "a: ", "a: ", "b:\t", "&a a: ", "!!binary Yg==: ", "<<: ", "1: "],
  [
    "",
    "",
    "",
    "c",
    "|",
    "|+",
    ">",
    ">3",
    "'a",
    "b'",
    '"a\\',
    'b"',
    "[a,",
    "b]",
    "{a: 1}",
    "&a",
    "*a",
    "!!map",
    "!!str",
    "# c",
    "\t",
  ],
];

/** Makes manifests, the same for the same seed. */
export function manifestsFrom(seed: number) {
  const { below, oneOf } = randomFrom(seed);
  const some = <T>(most: number, make: (position: number) => T) =>
    Array.from({ length: 1 + below(most) }, (_, position) => make(position));
  /** In how many choices of a hundred an odd form is taken. */
  let oddness = 0;
  /** Without anchors, merges and numbers as keys, any of which makes the reader look more closely at a file. */
  let isSimple = false;
  const isOdd = () => below(100) < oddness;
  const pick = <T>(usual: readonly T[], odd: readonly T[]) => oneOf(isOdd() ? odd : usual);

  const key = () => pick(["a", "b", isSimple ? "c" : "8080"], oddKeys);
  const scalar = () => pick(usualValues, oddValues);
  const property = () => (isOdd() ? `${oneOf(properties)} ` : "");

  function flow(depth: number): string {
    const comma = () => pick([", ", ",", ",\n        "], [",\n", " ,", ", # a: b\n ", ",#\n"]);
    const field = () =>
      isOdd() ? oneOf([key(), `${key()}:`, `${key()}:${flow(depth + 1)}`]) : `${key()}: ${flow(depth + 1)}`;
    const form = depth > 2 ? 0 : below(5);
    if (form < 2) return property() + scalar();
    if (form === 2) return `${property()}[${some(3, () => (isOdd() ? field() : flow(depth + 1))).join(comma())}]`;
    return `${property()}{${some(3, field).join(comma())}}`;
  }

  function blockScalar(indent: string): string {
    const line = () => pick(["text", "---", "a: b", "# c"], ["", " ", "  more", "\ttab", "...", "\n", "\n---"]);
    return [
      pick(["|", "|-", ">", "|+"], ["|1", "|2", ">+", ">2-", "| # c", "|#c"]),
      ...some(3, () => `${indent}  ${line()}`),
    ].join("\n");
  }

  /** What follows a key's colon or an item's dash. */
  function block(indent: string, depth: number): string {
    const inner = indent + pick(["  "], [" ", "    ", ""]);
    const form = depth > 2 ? 0 : below(7);
    if (form < 2) return ` ${isOdd() ? `${property()}\n${inner}` : ""}${flow(depth + 1)}${oneOf(["", "", " # note"])}`;
    if (form === 2) return ` ${property()}${blockScalar(indent)}`;
    if (form === 3) {
      const dash = oneOf([indent, inner]);
      const item = () => (below(2) ? block(`${dash} `, depth + 1) : ` ${mapping(`${dash}  `, depth + 1).trimStart()}`);
      return ` ${property()}\n${some(3, () => `${dash}-${item()}`).join("\n")}`;
    }
    return ` ${property()}\n${mapping(inner, depth + 1)}`;
  }

  function mapping(indent: string, depth: number): string {
    const field = () => {
      if (!isSimple && below(8) === 0) return `<<: ${oneOf(["*a", "*b", "[*a, *b]", "{a: 1, 8080: 2}"])}`;
      return `${isOdd() ? `? ${key()}\n${indent}` : key()}:${block(indent, depth)}`;
    };
    return some(4, () => indent + field()).join("\n");
  }

  function yamlObject(): string {
    const tail = pick(
      [""],
      ["\nKind: Job", "\nITEMS: []", "\nitems: []", "\nitems:", "\nkind: List", "\n<<: {kind: Job}", "\nspec: {}"],
    );
    return `${header}${isSimple ? "" : anchors}\nspec:\n${mapping("  ", 1)}${tail}`;
  }

  function jsonObject(depth = 0): string {
    const type = pick(
      ['"apiVersion": "v1", "kind": "Pod", '],
      [
        "",
        '"kind": "", ',
        '"kind": null, "apiVersion": 1, ',
        '"kind": "Pod", ',
        '"apiVersion": "v1", ',
        '"Kind": "Pod", ',
      ],
    );
    const value = () =>
      pick(
        ["1", "true", '"a"', '{"a": 1}', '{"b": [null]}', '"\\u00e9\\/"', '"\\ud83d\\ude00"'],
        ['"a\u2028b"', '"a\u0085b"', "1.0", "1E2", "a", "1,", '"}{"'],
      );
    const spec = `{${some(3, () => `${pick(['"a"', '"b"'], ['"<<"', '"\\u0000<<0"', '"\\u0061"', "<<", '\ufeff"a"'])}: ${value()}`).join(oneOf([",", ",\n\t"]))}}`;
    if (depth > 1 || below(3) > 0) return `{${type}"metadata": {"name": "a"}, "spec": ${spec}}`;
    const kind = pick(["List", "PodList"], ["Pod", "JobList", "", "ListList"]);
    const items = () => `"${pick(["items"], ["Items", "items"])}": [${some(3, () => jsonObject(depth + 1))}]`;
    return `{"apiVersion": "${pick(["v1"], ["a.example/v1"])}", "kind": "${kind}", ${items()}${isOdd() ? `, ${items()}` : ""}}`;
  }

  function yamlList(): string {
    const items = some(2, () => `- ${yamlObject().replaceAll("\n", "\n  ")}`);
    return `apiVersion: v1\nkind: ${oneOf(["List", "PodList"])}\nitems:\n${items.join("\n")}`;
  }

  function stream(): string {
    if (below(6) === 0)
      return some(3, () => pick([jsonObject], [yamlObject, () => `[${jsonObject()}]`])()).join(
        pick(["", "\n", " "], [",", "\n# c\n", "\n\ufeff", "\n---\n"]),
      );
    const separator = () => `${pick(usualSeparators, oddSeparators)}\n`;
    const documents = some(3, () => `${oneOf([yamlObject, yamlObject, yamlObject, yamlList, jsonObject])()}\n`);
    return documents.map((document, position) => (position > 0 || below(2) ? separator() : "") + document).join("");
  }

  function jumbled(): Buffer {
    isSimple = below(3) > 0;
    const words = () => (below(2) ? some(4, () => oneOf(tokens)) : lineParts.map(oneOf));
    const line = () => " ".repeat(oneOf([0, 0, 1, 2, 2, 2, 4])) + words().join("");
    return Buffer.from(
      `${header}${isSimple ? "" : anchors}\n${oneOf(["spec:", "spec:\n- a:", "spec:\n  a:"])}\n${some(4, line).join("\n")}\n`,
    );
  }

  function damaged(text: string): string {
    const at = below(text.length + 1);
    const lineEnd = text.indexOf("\n", at);
    if (below(3) === 0 && lineEnd >= 0) return text.slice(0, lineEnd) + oneOf(breaks) + text.slice(lineEnd + 1);
    return text.slice(0, at) + oneOf([oneOf(splinters), oneOf(splinters), ""]) + text.slice(at + below(2));
  }

  function saved(text: string): Buffer {
    const ended = text.replaceAll("\n", pick(["\n", "\n", "\r\n"], ["\r", "\r\r\n"]));
    const whole = isOdd() ? withLastLineOf(oneOf([4095, 4096, 8192]), ended) : oneOf([ended, ended, ended.trimEnd()]);
    const utf16 = Buffer.from(`\ufeff${whole}`, "utf16le");
    return oneOf([
      ...Array(5).fill(Buffer.from(whole)),
      Buffer.from(`\ufeff${whole}`),
      utf16,
      Buffer.from(utf16).swap16(),
    ]);
  }

  function manifest(odd: number, damages: number): Buffer {
    oddness = odd;
    isSimple = below(2) === 0;
    let text = stream();
    for (let done = 0; done < damages; done++) text = damaged(text);
    return saved(text);
  }

  return {
    /** As people, Helm and jq write them. */
    usual: () => manifest(0, 0),
    /** With some of the forms on which parsers differ. */
    odd: () => manifest(oneOf([2, 5, 12]), 0),
    /** With a few characters added, changed or lost. */
    damaged: () => manifest(oneOf([0, 3]), 1 + below(2)),
    /** With a few lines of YAML's tokens in any order. */
    jumbled,
  };
}

function withLastLineOf(bytes: number, text: string): string {
  const unended = text.trimEnd();
  return unended + " ".repeat(Math.max(0, bytes - Buffer.byteLength(unended.slice(unended.lastIndexOf("\n") + 1))));
}
