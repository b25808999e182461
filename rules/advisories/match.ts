import type { Build } from "../../schemas/images/build.ts";
import type { Program } from "../binaries/function-set.ts";
import { isInModule, modulesOf } from "../binaries/versions.ts";
import { compareText } from "../text/order.ts";
import type { Advisories, AdvisoryEntry } from "./advisories.ts";
import { type ModuleInBuild, type Standing, standingIn, uncertain } from "./ranges.ts";
import { type Reach, reachOf } from "./reach.ts";

export interface AdvisoryMatch extends Pick<Reach, "matchedBy" | "found"> {
  id: string;
  aliases: string[];
  summary: string | null;
  module: string;
  version: string | null;
  /** A `notice` is RustSec's word on a crate that has no known vulnerability. */
  status: (typeof statuses)[number];
  fixed: string | null;
  /** Why it is uncertain or matched by module alone, or which kind of notice it is. */
  reason: string | null;
}

/** The gravest first. */
const statuses = ["affected", "uncertain", "notice"] as const;

/** As OSV names them. */
export const ecosystems = { go: "Go", rust: "crates.io", packed: "" };

/** The advisories whose code a program holds, in a version that has the fault. It does not know whether that is ever called. */
export function matchAdvisories(program: Program, advisories: Advisories): AdvisoryMatch[] {
  const found = new Map<string, AdvisoryMatch>();
  for (const module of subjectsOf(program.build)) {
    for (const entry of withoutTwins(entriesFor(module.path, program.build, advisories))) {
      const match = matchOf(entry, module, program);
      const key = `${entry.advisory.id} ${module.path} ${module.version}`;
      const earlier = found.get(key);
      if (match && (!earlier || statuses.indexOf(match.status) < statuses.indexOf(earlier.status)))
        found.set(key, match);
    }
  }
  return [...found].sort(([a], [b]) => compareText(a, b)).map(([, match]) => match);
}

/** Each module that an advisory may be about. */
function subjectsOf(build: Build): ModuleInBuild[] {
  // A fork's versions are its own, so what is known of the original may or may not hold.
  const modules = modulesOf(build).flatMap((it) => [
    { ...it, isMain: it === build.module },
    ...(it.replaces ? [{ path: it.replaces, version: null, isMain: false }] : []),
  ]);
  // What is wrong with the toolchain is not in the programs that it builds.
  const toolchain = { path: "toolchain", version: build.goVersion ?? null, isMain: false };
  return build.program?.startsWith("cmd/") ? [...modules, toolchain] : modules;
}

/** GitHub's advisories may have one of a Go module's packages where the module should be. */
function entriesFor(module: string, build: Build, advisories: Advisories): AdvisoryEntry[] {
  const isInAnother = (name: string) =>
    /^\/v\d+(?:\/|$)/.test(name.slice(module.length)) ||
    modulesOf(build).some(({ path }) => path.length > module.length && isInModule(name, path));
  const ofPackages = (build.kind === "go" ? advisories.namesBelow(module) : [])
    .filter((name) => !isInAnother(name))
    .flatMap((name) =>
      advisories
        .about(ecosystems.go, name)
        .filter((it) => !isNative(it))
        .map(({ advisory, affected }) => {
          const { ecosystem_specific: specific } = affected;
          const imports = specific?.imports?.length ? specific.imports : [{ path: name }];
          return { advisory, affected: { ...affected, ecosystem_specific: { ...specific, imports } } };
        }),
    );
  return [...advisories.about(ecosystems[build.kind], module), ...ofPackages];
}

function isNative({ advisory }: AdvisoryEntry): boolean {
  return /^(?:GO|RUSTSEC)-/.test(advisory.id);
}

/** OSV's export also has GitHub's copy of each advisory, which lacks Go's functions and RustSec's systems and notices. */
function withoutTwins(entries: readonly AdvisoryEntry[]): AdvisoryEntry[] {
  const native = entries.filter(isNative).map(({ advisory }) => advisory);
  const [ids, aliases] = [new Set(native.map(({ id }) => id)), new Set(native.flatMap((it) => it.aliases ?? []))];
  const isTwin = ({ advisory }: AdvisoryEntry) =>
    advisory.id.startsWith("GHSA-") && (aliases.has(advisory.id) || advisory.aliases?.some((alias) => ids.has(alias)));
  return entries.filter((it) => !isTwin(it));
}

function matchOf(
  { advisory, affected }: AdvisoryEntry,
  module: ModuleInBuild,
  program: Program,
): AdvisoryMatch | undefined {
  const inRange = standingIn(affected, module);
  const reach = inRange && reachOf(affected, module, program);
  if (!reach) return undefined;
  const standing = qualified(inRange, module, reach);
  const notice = affected.database_specific?.informational;
  return {
    id: advisory.id,
    aliases: advisory.aliases ?? [],
    summary: advisory.summary ?? null,
    module: module.path,
    version: module.version,
    status: notice ? "notice" : standing.status,
    fixed: standing.status === "affected" ? standing.fixed : null,
    matchedBy: reach.matchedBy,
    found: reach.found,
    reason: notice || (standing.status === "uncertain" ? standing.reason : (reach.reason ?? null)),
  };
}

function qualified(standing: Standing, { unpublished }: ModuleInBuild, { isUncertain, reason = "" }: Reach): Standing {
  if (standing.status === "uncertain") return standing;
  if (unpublished) return uncertain("the crate is not from crates.io, and may only share its name");
  return isUncertain ? uncertain(reason) : standing;
}
