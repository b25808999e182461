import { spawnSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { findProgram } from "../../../infra/programs/programs.ts";
import { append } from "../../../rules/collections/lists.ts";
import { advisoryFor } from "../../support/advisories.ts";
import { goLayout, syntheticAdvisories, writeDatabase } from "../../support/advisory-database.ts";
import { outputOf } from "../../support/command.ts";
import { go } from "../../support/go.ts";
import { affectedIn, extractedBy, govulncheck, isPlainSymbol } from "../../support/govulncheck.ts";
import { randomFrom } from "../../support/random.ts";
import type { Scratch } from "../../support/scratch.ts";
import { zipOf } from "../../support/zip.ts";
import { judge, percentile, printRow, timed } from "../figures.ts";

/** All that the tests install and govulncheck can read, but for second copies. Only the first two have their symbols. */
const names = ["runc", "go", "helm", "minio", "kubelet", "actionlint", "nats-server"] as const;
const rounds = 5;

/** Lists the functions that have code of their own, with Go's own library, which needs no symbols. */
const lister = `package main
import ("debug/elf"; "debug/gosym"; "fmt"; "os"; "strings")
func main() {
  file, _ := elf.Open(os.Args[1])
  var start uint64
  var data []byte
  for _, section := range file.Sections {
    if strings.HasSuffix(section.Name, ".gopclntab") { data, _ = section.Data() }
    if section.Name == ".text" { start = section.Addr }
  }
  table, _ := gosym.NewTable(nil, gosym.NewLineTable(data, start))
  for _, it := range table.Funcs {
    fmt.Println(it.PackageName(), strings.TrimPrefix(strings.Trim(it.ReceiverName(), "(*)") + "." + it.BaseName(), "."))
  }
}
`;

/** Whole runs of both commands on each program, with one database in a folder. */
export async function compareWithGovulncheck(scratch: Scratch) {
  for (const name of ["go", "govulncheck"] as const) await findProgram(name, { progress: console.error });
  const background = syntheticAdvisories(4000);
  const database = writeDatabase(scratch.path("peer"), goLayout(background));
  const programs = [];
  for (const name of names) programs.push(await describe(name, database, scratch));
  const advisories = [...background, ...advisoriesAbout(programs)];
  writeDatabase(database, goLayout(advisories));
  const zip = scratch.write("vulndb.zip", zipOf(goLayout(advisories)));
  const named = new Map(advisories.map(({ id, affected }) => [id, affected[0].ecosystem_specific.imports[0]]));
  // A file is indexed only once its timestamp has passed.
  await setTimeout(2100);

  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, HALLPASS_CACHE: scratch.path("cache") };
  const inspect = (place: string, ...files: string[]) =>
    spawnSync(process.execPath, [commandFile, "inspect", ...files, "--advisories", place, "-o", "json"], {
      env,
      maxBuffer: 1e9,
    });
  const peer = (file: string) => govulncheck(database, "-mode=binary", "-format=json", file);

  printRow(
    `${advisories.length} advisories`,
    "both",
    "only ours",
    "only its",
    "absent",
    "our ms",
    "from a zip",
    "its ms",
    "ratio",
  );
  let [unexplained, slower, peerMs] = [0, 0, 0];
  for (const { name, file, own } of programs) {
    const matches = JSON.parse(inspect(database, file).stdout)[0].advisories;
    const [ours, theirs] = [
      matches.filter(({ status }) => status === "affected").map(({ id }) => id),
      affectedIn(await peer(file)),
    ];
    const [onlyOurs, onlyTheirs] = [
      ours.filter((id) => !theirs.includes(id)),
      theirs.filter((id) => !ours.includes(id)),
    ];
    const absent = onlyTheirs.filter((id) => !holdsAny(own, named.get(id)));
    const [our, zipped, its] = await mediansOf([
      () => inspect(database, file),
      () => inspect(zip, file),
      () => peer(file),
    ]);
    const counts = [ours.length - onlyOurs.length, onlyOurs.length, onlyTheirs.length, absent.length];
    printRow(
      `${name}, with ${matches.length - ours.length} uncertain`,
      ...counts.map(String),
      our.toFixed(0),
      zipped.toFixed(0),
      its.toFixed(0),
      (our / its).toFixed(1),
    );
    unexplained += onlyOurs.length + onlyTheirs.length - absent.length;
    slower += Number(our >= its);
    peerMs += its;
  }
  const [together] = await mediansOf([() => inspect(database, ...programs.map(({ file }) => file))]);
  printRow(
    "All in one run, which govulncheck cannot do",
    "",
    "",
    "",
    "",
    together.toFixed(0),
    "",
    peerMs.toFixed(0),
    (together / peerMs).toFixed(1),
  );
  judge("govulncheck's verdicts, less those for code that is absent", unexplained === 0);
  judge("less time than govulncheck on each program", slower === 0);
}

async function describe(name, database: string, scratch: Scratch) {
  const file = await findProgram(name, { progress: console.error });
  const { modules, symbols } = await extractedBy(database, file);
  const listed = async () =>
    (await outputOf(go(["run", scratch.write("lister.go", lister), file], scratch.root)))
      .split("\n")
      .map((line) => ({ pkg: line.split(" ")[0].replaceAll("%2e", "."), name: line.split(" ")[1] }))
      .filter(isPlainSymbol);
  const own = new Map<string, string[]>();
  for (const { pkg, name } of symbols.length > 0 ? symbols : await listed()) append(own, pkg, name);
  return { name, file, modules: modules.map(({ Path }) => Path), own };
}

/** Each names a package or functions that at least one of the programs has, so each of the others may or may not. */
function advisoriesAbout(programs) {
  const { below, oneOf } = randomFrom(1);
  const packages = programs.flatMap(({ modules, own }) =>
    [...own].flatMap(([path, symbols]) => {
      const owners = modules.filter((it) => `${path}/`.startsWith(`${it}/`)).sort((a, b) => b.length - a.length);
      const module = owners[0] ?? (/^(?!cmd\/|vendor\/)[a-z\d]+(\/|$)/.test(path) && "stdlib");
      return module ? { module, path, symbols } : [];
    }),
  );
  const [ofStdlib, ofOthers] = [true, false].map((wanted) =>
    packages.filter(({ module }) => (module === "stdlib") === wanted),
  );
  return Array.from({ length: 1000 }, (_, at) => {
    const { module, path, symbols } = oneOf(at < 100 ? ofStdlib : ofOthers);
    const fixed = below(2) ? [{ fixed: `${module === "stdlib" ? 1 : below(2)}.${1 + below(40)}.0` }] : [];
    const imports = [{ path, symbols: Array.from({ length: below(4) }, () => oneOf(symbols)) }];
    const advisory = advisoryFor(module, [{ introduced: "0" }, ...fixed], { ecosystem_specific: { imports } });
    return { ...advisory, id: `GO-2027-${at}`, modified: "2027-01-01T00:00:00Z" };
  });
}

function holdsAny(own: Map<string, string[]>, { path, symbols }) {
  return own.has(path) && (symbols.length === 0 || symbols.some((it) => own.get(path).includes(it)));
}

async function mediansOf(steps: (() => unknown)[]) {
  const samples = steps.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [at, step] of steps.entries()) samples[at].push(await timed(step));
  return samples.map((times) => percentile(times, 50));
}
