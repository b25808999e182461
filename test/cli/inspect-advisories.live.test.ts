import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { holds } from "../../rules/binaries/go-symbols.ts";
import { advisoryFor, advisoryIn, cycloneDxErrors } from "../support/advisories.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { elfWith, functionsInBytes } from "../support/elf.ts";
import { go, realBinaries } from "../support/go.ts";
import { affectedIn, extractedBy, govulncheck } from "../support/govulncheck.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";

const kit = "example.org/kit.v2";
const sources = {
  "go.mod": `module example.com/gauge\ngo 1.24\nrequire ${kit} v1.0.0\n`,
  "vendor/modules.txt": `# ${kit} v1.0.0\n## explicit; go 1.24\n${kit}\n${kit}/wrap\n`,
  [`vendor/${kit}/kit.go`]: `package kit
type Box[T any] struct{ It T }
//go:noinline
func (box *Box[T]) Open() T { return box.It }
//go:noinline
func Called(text string) string { return text + "!" }
func Inlined(count int) int { return 7 * count }
//go:noinline
func Unused(text string) string { return text[1:] }
`,
  [`vendor/${kit}/wrap/wrap.go`]: `package wrap
func Handler() func(string) { return func(text string) { defer println(text) } }
`,
  "main.go": `package main
import ("os"; kit "${kit}"; "${kit}/wrap")
var version string
var handle func(string)
//go:noinline
func serve() { handle(version) }
func main() {
  handle = wrap.Handler()
  serve()
  println(kit.Called(version), kit.Inlined(len(os.Args)), (&kit.Box[int]{}).Open())
}
`,
};

const advisories = [
  advisoryIn("IN-called", kit, [kit, "Unused", "Called"]),
  advisoryIn("IN-closure", kit, [`${kit}/wrap`, "Handler"]),
  advisoryIn("IN-generic", kit, [kit, "Box.Open"]),
  advisoryIn("IN-inlined", kit, [kit, "Inlined"]),
  advisoryIn("IN-package", kit, [kit]),
  advisoryIn("OUT-function", kit, [kit, "Unused"]),
  advisoryIn("OUT-package", kit, [`${kit}/mail`]),
  advisoryIn("OUT-stdlib", "stdlib", ["net/http", "Get"]),
  advisoryIn("OUT-main", "example.com/gauge", ["example.com/gauge/other", "serve"]),
];
const linked = advisories.map(({ id }) => id).filter((id) => id.startsWith("IN-"));

describeWith(["go", "govulncheck", ...realBinaries.plain], "inspect --advisories, on real programs", () => {
  const scratch = new Scratch();
  let count = 0;
  function databaseOf(list) {
    const folder = `osv-${count++}`;
    for (const it of list) scratch.write(`${folder}/${it.id}.json`, JSON.stringify(it));
    return scratch.path(folder);
  }
  async function build(flags: string[], env = {}) {
    const program = scratch.path(`program-${count++}`);
    await outputOf(go(["build", ...flags, "-o", program], scratch.path("source"), env));
    return program;
  }
  const inspect = (program, list, ...more) => hallpass(["inspect", program, "--advisories", databaseOf(list), ...more]);
  const matches = async (program, list) => (await inspect(program, list, "-o", "json")).json()[0].advisories;
  let plain;

  beforeAll(async () => {
    for (const [name, text] of Object.entries(sources)) scratch.write(`source/${name}`, text);
    plain = await build([]);
  });
  afterAll(() => scratch.remove());

  test.each([
    ["as it comes", [], {}],
    ["stripped, with no paths", ["-ldflags=-s -w", "-trimpath"], {}],
    ["position-independent", ["-buildmode=pie"], {}],
    ["for 32 bits, big-endian", [], { GOARCH: "mips" }],
  ])(
    "lists only the code that is in a program that is built %s, with its sections or without",
    async (_, flags, env) => {
      const program = await build(flags, env);
      const bare = scratch.write("bare", readFileSync(program).fill(0, ...(env.GOARCH ? [48, 52] : [60, 64])));
      for (const file of [program, bare]) expect((await matches(file, advisories)).map(({ id }) => id)).toEqual(linked);
    },
  );

  test("names the functions that it found, the main package's too", async () => {
    const own = advisoryIn("OWN", "example.com/gauge", ["example.com/gauge", "serve"]);
    expect(await inspect(plain, [advisories[0], own])).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(
        /IN-called: affected, .*\n {4}has example.org.kit.v2.Called\n.*OWN.*\n {4}has example.com.gauge.serve\n/,
      ),
    });
  });

  test("a program from before Go 1.16 is matched by module, and that is said", async () => {
    expect(await inspect(installedProgram("etcd"), [advisoryIn("A-1", "stdlib", ["no/such"])])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("matched by module"),
    });
  });

  test("a program's version is its flag's, and one with neither flag nor tag is uncertain", async () => {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "one"]])
      await outputOf(runToEnd("git", args, { cwd: scratch.path("source") }));
    const list = Object.entries({ OLD: "1.2.0", NOW: "1.8.1" }).map(([id, fixed]) => ({
      ...advisoryFor("example.com/gauge", [{ introduced: "0" }, { fixed }]),
      id,
    }));
    const flagged = await build(["-buildvcs=true", "-ldflags", "-s -X 'main.version=1.8.0 hunter2'"]);
    const [known, unknown] = [
      await inspect(flagged, list, "-o", "json"),
      await inspect(await build(["-buildvcs=true"]), list),
    ];
    expect([known.status, known.stdout.includes("hunter2"), known.json()]).toMatchObject([
      1,
      false,
      [{ moduleVersion: "v1.8.0", advisories: [{ id: "NOW", status: "affected" }] }],
    ]);
    expect([unknown.status, unknown.stdout.match(/\w+: uncertain/g)]).toEqual([
      3,
      ["NOW: uncertain", "OLD: uncertain"],
    ]);
  });

  test("only an answer that is known to be clean exits 0", async () => {
    const [packed, script] = [
      scratch.write("packed", elfWith({ "": Buffer.from("UPX!") })),
      scratch.write("none/a.sh", "ls"),
    ];
    const statuses = [];
    for (const file of [plain, packed, script, scratch.path("none")])
      statuses.push(
        (await inspect(file, [advisories.at(-1)])).status,
        (await hallpass(["inspect", file, "--module", "m"])).status,
      );
    expect([statuses, (await hallpass(["inspect", packed])).status]).toEqual([[0, 0, 3, 3, 3, 3, 3, 3], 0]);
  });

  test("a folder's hidden programs are read, and its other files are counted", async () => {
    scratch.write("mixed/.bin/gauge", readFileSync(plain));
    scratch.write("mixed/gauge.exe", "MZ");
    expect(await inspect(scratch.path("mixed"), advisories)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("passed over 1 file"),
    });
  });

  test("a notice is shown, exits 0, and is no more than that in CycloneDX", async () => {
    const crates = { packages: [{ name: "old", version: "0.1.0" }] };
    const program = scratch.write("rust", elfWith({ ".dep-v0": deflateSync(JSON.stringify(crates)) }));
    const notice = advisoryFor(
      "old",
      [{ introduced: "0" }],
      { database_specific: { informational: "unsound" } },
      "crates.io",
    );
    const [text, bom] = [
      await inspect(program, [notice]),
      (await inspect(program, [notice], "-o", "cyclonedx")).json(),
    ];
    expect(text).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/rust\n {2}A-1: notice \(unsound\), old 0.1.0/),
    });
    expect([cycloneDxErrors(bom), bom.vulnerabilities]).toMatchObject([null, [{ ratings: [{ severity: "info" }] }]]);
  });

  test("it finds each function that govulncheck finds in runc or in go, and none that only the other has", async () => {
    const [database, programs] = [databaseOf(advisories), [installedProgram("runc"), installedProgram("go")]];
    const lists = await Promise.all(programs.map(async (it) => (await extractedBy(database, it)).symbols));
    for (const [at, program] of programs.entries()) {
      const { functions } = await functionsInBytes(readFileSync(program));
      const own = new Set(lists[at].map(({ pkg, name }) => `${pkg} ${name}`));
      const differing = lists
        .flat()
        .filter(({ pkg, name }) => holds(functions, pkg, name) !== own.has(`${pkg} ${name}`));
      expect([own.size > 5000, differing]).toEqual([true, []]);
    }
  });

  test("govulncheck has the same verdicts, but for the closure and the generic method, which it may miss", async () => {
    const found = affectedIn(await govulncheck(databaseOf(advisories), "-mode=binary", "-format=json", plain));
    expect([...new Set([...found, "IN-closure", "IN-generic"])].sort()).toEqual(linked);
  });
});
