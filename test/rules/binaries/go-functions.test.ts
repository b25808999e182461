import fc from "fast-check";
import { expect, test } from "vitest";
import { FunctionSet } from "../../../rules/binaries/function-set.ts";
import { holds, mayHoldClosure } from "../../../rules/binaries/go-symbols.ts";
import { functionPart, maxFunctions } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { functionsNamed } from "../../support/advisories.ts";
import { seeded } from "../../support/arbitrary-pods.ts";
import { elfWith, functionsInBytes, goTableWith } from "../../support/elf.ts";

const tableWith = (names, files?) => goTableWith(["runtime.main", ...names], files);
const read = async (bytes) => (await functionsInBytes(bytes)).functions;
const readTable = (table) => read(elfWith({ ".gopclntab": table }));
const numbered = (count) => Array.from({ length: count }, (_, at) => `example.com/p${at >> 6}.F${at}`);

/** A file with no sections, whose one segment is all of it. */
function segmentWith(...parts: Buffer[]) {
  const head = Buffer.alloc(128);
  head.write("\x7fELF\x02\x01", "latin1");
  const bytes = Buffer.concat([head, ...parts]);
  for (const [at, value] of Object.entries({ 32: 64, 54: 56 + 2 ** 16, 64: 1, 96: bytes.length }))
    bytes.writeUInt32LE(value, Number(at));
  return bytes;
}

test.each([
  ["a.com/m.F", "a.com/m", "F"],
  ["a.com/m.T.M", "a.com/m", "T.M"],
  ["a.com/m.(*T).M", "a.com/m", "T.M"],
  ["a.com/m.(*T).M", "a.com/m", "(*T).M"],
  ["a.com/m.T.M-fm", "a.com/m", "T.M"],
  ["a.com/m.F-range1", "a.com/m", "F"],
  ["a.com/m.F.func1.2", "a.com/m", "F"],
  ["a.com/m.F.deferwrap1", "a.com/m", "F"],
  ["a.com/m.(*T).M.gowrap2", "a.com/m", "T.M"],
  ["a.com/m.T.func1x", "a.com/m", "T.func1x"],
  ["a.com/m.init.0", "a.com/m", "init"],
  ["a.com/m.F[...]", "a.com/m", "F"],
  ['a.com/m.(*T[go.shape.struct { A []b.com/n.U "x:\\"](\\"" }]).M', "a.com/m", "T.M"],
  ["a.com/m.F[go.shape.int].func1", "a.com/m", "F"],
  ["a.com/go-m.Größe", "a.com/go-m", "Größe"],
  ["gopkg.in/yaml%2ev2.Unmarshal", "gopkg.in/yaml.v2", "Unmarshal"],
  ["gopkg.in/jose.v2/jwt.Parse", "gopkg.in/jose.v2/jwt", "Parse"],
  ["crypto/internal/fips140/v1.0.0-c2097c7c/aes.New", "crypto/internal/fips140/aes", "New"],
  ["net/http.(*conn).serve", "net/http", "conn.serve"],
])("%s is %s's %s, and no other", (name, path, symbol) => {
  const functions = functionsNamed([name]);
  expect([holds(functions, path, symbol), holds(functions, path)]).toEqual([true, true]);
  const nearMisses = [[path, `${symbol}x`], [path, "M"], [path, "T"], [`${path}/sub`, symbol], [`${path}x`]];
  expect(nearMisses.filter(([path, symbol]) => holds(functions, path, symbol))).toEqual([]);
});

test("what the standard library vendors is not the module of that name", async () => {
  const functions = await readTable(
    tableWith(
      ["vendor/golang.org/x/net/idna.ToASCII"],
      ["/usr/local/go/src/vendor/golang.org/x/net/idna/a.go", "vendor/golang.org/x/net/idna/a.go"],
    ),
  );
  expect(holds(functions, "golang.org/x/net/idna")).toBe(false);
});

test.each([
  "/go/pkg/mod/a.com/!kit@v1.0.0/web.v2/a.go",
  "a.com/Kit@v1.0.0/web.v2/a.go",
  "/home/app/vendor/a.com/Kit/web.v2/a.go",
])("a function of which only a closure is left, under its caller's name, is found by %s", async (file) => {
  const names = [
    "main.main.Handler.func1",
    "main.(*S).run.(*T).Maker.func2",
    "main.V.Own",
    "main.V.Own.func1",
    "main.main.func1.Deep.1",
    "main.map.init.0",
  ];
  const [functions, without] = [await readTable(tableWith(names, [file])), await readTable(tableWith(names))];
  const found = (its) =>
    ["Handler", "T.Maker", "Maker", "Own", "run", "Deep", "init", "func1"].filter((it) =>
      mayHoldClosure(its, "a.com/Kit/web.v2", it),
    );
  expect([found(functions), found(without)]).toEqual([["Handler", "T.Maker", "Deep"], []]);
});

test("every name is found, across pieces and parts, in three bytes each, and hardly any other", async () => {
  const { bytes, index, parts } = await readTable(tableWith(numbered(100_000)));
  const functions = FunctionSet.ofParts(index, parts);
  const count = (letter) =>
    Array.from({ length: 100_000 }).filter((_, at) => holds(functions, `example.com/p${at >> 6}`, letter + at)).length;
  expect([count("F"), count("G") < 4, bytes.length < 3.1 * index.count]).toEqual([100_000, true, true]);
  expect(parts.map((part) => functionPart.safeParse(part).success)).toEqual([true, true, true, true]);
});

test("parts that are missing, changed, out of order or too few for their count make no set", () => {
  const { index, parts } = functionsNamed(numbered(40_000));
  const spoilt = [[parts[0], undefined], parts.toReversed(), [parts[0], `AAAA${parts[1].slice(4)}`]];
  expect([
    ...spoilt.map((it) => FunctionSet.ofParts(index, it)),
    FunctionSet.ofParts({ ...index, count: 9 }, parts),
  ]).toEqual(Array(4).fill(undefined));
});

test("a set that a node once made is still read", () => {
  const functions = new FunctionSet(3, Buffer.from("nLYsheQS2PUC", "base64"));
  expect(["T.M", "F", "G"].map((symbol) => holds(functions, "a.com/m.v2", symbol))).toEqual([true, true, false]);
});

test("Go 1.16's table has one word less before its names", async () => {
  const table = tableWith(["m.F"]);
  expect(holds(await readTable(table.copyWithin(24, 32, 72).fill(0xfa, 0, 1)), "m", "F")).toBe(true);
});

test("without a section, the table is searched for, and one that the program embeds does not hide its own", async () => {
  // The second starts astride two pieces of the search.
  const [first, second] = [tableWith(["m.Embedded"]), tableWith(["m.Own"])];
  const functions = await read(segmentWith(first, Buffer.alloc(MiB - 128 - first.length - 3), second));
  expect(["Embedded", "Own", "Other"].map((it) => holds(functions, "m", it))).toEqual([true, true, false]);
});

test.each([
  ["no table", segmentWith(Buffer.alloc(100))],
  ["a table from before Go 1.16", elfWith({ ".gopclntab": tableWith([]).fill(0xfb, 0, 1) })],
  ["a table from a later Go", elfWith({ ".gopclntab": tableWith([]).fill(0xf2, 0, 1) })],
  ["a table without the run time", elfWith({ ".gopclntab": goTableWith(["main.main"]) })],
  ["a table that is cut short", elfWith({ ".gopclntab": tableWith(numbered(100)) }).subarray(0, -200)],
  ["a name without end", elfWith({ ".gopclntab": tableWith(["x".repeat(70_000)]) })],
  ["very many tables", segmentWith(...Array(9).fill(tableWith([])))],
])("the functions of a program with %s are unknown, and not none", async (_, bytes) => {
  expect(await read(bytes)).toBeUndefined();
});

test("so are those of one with too many", async () => {
  expect(await readTable(tableWith(Array.from({ length: maxFunctions }, (_, at) => `p.F${at}`)))).toBeUndefined();
});

test("a terabyte is not searched, nor read as names", async () => {
  const [segment, section] = [segmentWith(tableWith([])), elfWith({ ".gopclntab": tableWith([]).fill(1, 60, 61) })];
  for (const bytes of [segment.fill(1, 100, 101), section])
    expect(await functionsInBytes(bytes, 2 ** 40)).toMatchObject({
      functions: undefined,
      cost: { reads: expect.toSatisfy((it) => it < 9) },
    });
});

test("mutations cannot crash it", async () => {
  const original = elfWith({ ".gopclntab": tableWith(["a.com/m.(*T[x]).M.func1"], ["a.com/!m@v1/a.go"]) });
  const edit = fc.tuple(
    fc.nat(original.length - 1),
    fc.oneof(fc.constantFrom(0, 0xff, ...Buffer.from("./[](*")), fc.nat(255)),
  );
  const property = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 6 }), async (edits) => {
    const bytes = Buffer.from(original);
    for (const [at, value] of edits) bytes[at] = value;
    const functions = await read(bytes);
    expect(!functions || holds(FunctionSet.ofParts(functions.index, functions.parts), "runtime", "main")).toBe(true);
  });
  await fc.assert(property, { ...seeded, numRuns: 1000 });
});
