import { join } from "node:path";
import { randomFrom } from "./random.ts";
import { writeFile } from "./scratch.ts";

// Made-up databases with the size and the shape of the real ones. The same count gives the same advisories.

const modified = "2026-01-01T00:00:00Z";
const words =
  `a remote attacker can cause the server to allocate unbounded memory when it parses crafted input with nested
  headers and no limit is set so that requests which follow are refused until an operator restarts that process`.split(
    /\s+/,
  );

/** Modules that real Go programs have, and how many in each thousand advisories are about them. */
const common = { stdlib: 30, "golang.org/x/net": 6, "golang.org/x/crypto": 4, "google.golang.org/grpc": 2 };
const commonSlots = Object.entries(common).flatMap(([name, share]) => Array(share).fill(name));

type Random = ReturnType<typeof randomFrom>;
const some = <T>(count: number, make: (at: number) => T) => Array.from({ length: count }, (_, at) => make(at));

/** Of 2 to 30 KB each when indented, and mostly small. `crateShare` of them are for crates.io, and the rest for Go. */
export function syntheticAdvisories(count: number, crateShare = 0) {
  const random = randomFrom(count);
  const text = (length: number) => some(length, () => random.oneOf(words)).join(" ");
  const paragraphs = some(200, () => text(90));
  return some(count, (at) => {
    const isCrate = at >= count * (1 - crateShare);
    const id = `${isCrate ? "RUSTSEC" : "GO"}-2026-${String(at).padStart(5, "0")}`;
    const bulk = random.below(10) === 0 ? 4 + random.below(12) : 1 + random.below(3);
    const project = `project${random.below(Math.ceil(count / 3))}`;
    const affected = isCrate
      ? inCrate(project, bulk, random)
      : inModule(commonSlots[at % 1000] ?? `github.com/example/${project}`, bulk, random);
    return {
      schema_version: "1.3.1",
      id,
      modified,
      published: modified,
      aliases: [`CVE-2026-${10_000 + at}`, `GHSA-${random.below(1e9).toString(36)}`],
      summary: text(10),
      details: some(2 * bulk, () => random.oneOf(paragraphs)).join("\n\n"),
      affected: [affected],
      references: some(2 + 2 * bulk, () => ({ type: "WEB", url: `https://example.com/${id}/${random.below(1e9)}` })),
      database_specific: { url: `https://example.com/vuln/${id}`, review_status: "REVIEWED" },
    };
  });
}

function rangesFrom(major: number, { below }: Random) {
  const minor = 1 + below(28);
  const events = [{ introduced: "0" }, { fixed: `${major}.${minor}.${below(12)}` }];
  const later = [{ introduced: `${major}.${minor + 1}.0-0` }, { fixed: `${major}.${minor + 1}.${1 + below(5)}` }];
  return [{ type: "SEMVER", events: below(2) ? events : [...events, ...later] }];
}

function inModule(name: string, bulk: number, random: Random) {
  const symbols = some(6 * bulk, () => `Server${random.below(50)}.Handle${random.below(5000)}`);
  return {
    package: { name, ecosystem: "Go" },
    ranges: rangesFrom(name === "stdlib" ? 1 : 0, random),
    ecosystem_specific: { imports: [{ path: name === "stdlib" ? "net/http" : name, symbols }] },
  };
}

function inCrate(name: string, bulk: number, random: Random) {
  return {
    package: { name, ecosystem: "crates.io", purl: `pkg:cargo/${name}` },
    ranges: rangesFrom(0, random),
    versions: some(8 * bulk, (at) => `0.${at}.${random.below(10)}`),
    ecosystem_specific: { affects: { arch: [], os: [], functions: [] } },
    database_specific: { categories: ["denial-of-service"], informational: null },
  };
}

type Advisories = ReturnType<typeof syntheticAdvisories>;
type Files = Record<string, string>;

/** As OSV's export has them, by path. */
export function osvLayout(advisories: Advisories, folder = ""): Files {
  return Object.fromEntries(advisories.map((it) => [`${folder}${it.id}.json`, JSON.stringify(it, null, 2)]));
}

/** As Go's database has them, with the indexes that govulncheck reads. */
export function goLayout(advisories: Advisories): Files {
  const modules = new Map<string, object[]>();
  for (const { id, affected } of advisories) {
    const [{ package: module, ranges }] = affected;
    modules.set(module.name, [...(modules.get(module.name) ?? []), { id, modified, ...ranges[0].events.at(-1) }]);
  }
  return {
    "index/db.json": JSON.stringify({ modified }),
    "index/modules.json": JSON.stringify([...modules].map(([path, vulns]) => ({ path, vulns }))),
    "index/vulns.json": JSON.stringify(advisories.map(({ id, aliases }) => ({ id, modified, aliases }))),
    ...osvLayout(advisories, "ID/"),
  };
}

export function writeDatabase(folder: string, files: Files): string {
  for (const [path, text] of Object.entries(files)) writeFile(join(folder, path), text);
  return folder;
}
