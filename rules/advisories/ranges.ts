import type { BuildModule } from "../../schemas/images/build.ts";
import type { Affected, Ranges } from "../../schemas/images/osv.ts";
import { isPseudoVersion, isUntagged, majorOfPath, orderable, semver, variantSuffix } from "../binaries/versions.ts";

/** Where a version stands in an advisory. One that it spares has no standing. */
export type Standing = { status: "affected"; fixed: string | null } | { status: "uncertain"; reason: string };

export interface ModuleInBuild extends BuildModule {
  isMain: boolean;
}

/** An event of a range. `at` is orderable. */
interface Step {
  kind: string;
  text: string;
  at: string;
}

/** Why a version cannot be held against these versions of a range, if it cannot. */
type Objection = (bounds: string[]) => string | undefined;

const start = "0.0.0-0";

export function uncertain(reason: string): Standing {
  return { status: "uncertain", reason };
}

export function standingIn(affected: Affected, module: ModuleInBuild): Standing | undefined {
  const version = orderable(module.version);
  if (!version) return uncertain("its version is unknown");
  const usual = standingInRanges(affected, version, (bounds) => objectionToRanges(module, version, bounds));
  // Go's database moves the versions that Go does not know here. They are the product's own numbers.
  const ranges = affected.ecosystem_specific?.custom_ranges;
  if (!ranges?.length) return usual;
  const custom = standingInRanges({ ranges }, version, (bounds) => objectionToCustom(module, version, bounds));
  if (usual?.status === "uncertain") return custom;

  const openFrom = startsWithoutEnd(affected.ranges);
  const isWhole = openFrom.length === 0 || (usual && usual.fixed !== null);
  if (isWhole) return usual ?? (custom?.status === "affected" ? custom : undefined);
  if (!usual) return undefined;
  // They give an open range its end, unless they are all about an earlier branch.
  const reaches = (from: string) => boundsOf(ranges).some((bound) => semver.compare(bound, from) > 0);
  return (
    custom ?? (openFrom.every(reaches) ? undefined : uncertain("the advisory does not say where this branch is fixed"))
  );
}

function objectionToRanges(module: ModuleInBuild, version: string, bounds: string[]): string | undefined {
  if (module.stamped) return objectionToStamp(module, version, bounds);
  if (!module.isMain || !isPseudoVersion(version)) return undefined;
  // Go counts from the last tag that suits the module's path, which may be years older than the product's last release.
  const isUnlike = (bound: string) => (isUntagged(version) ? !isUntagged(bound) : isForeign(bound, module));
  return bounds.some(isUnlike) ? "it was built with no tag, so its version is unknown" : undefined;
}

function objectionToCustom(module: ModuleInBuild, version: string, bounds: string[]): string | undefined {
  if (module.stamped) return objectionToStamp(module, version, bounds);
  if (isPseudoVersion(version)) return "it is a commit, and the advisory names releases";
  const isAlike = bounds.length === 0 || bounds.some((bound) => semver.major(bound) <= semver.major(version));
  return isAlike && !bounds.some(isUntagged) ? undefined : otherNumbers;
}

function objectionToStamp(module: ModuleInBuild, version: string, bounds: string[]): string | undefined {
  const release = version.replace(variantSuffix, "");
  if (release !== version && bounds.some((bound) => `${bound}-`.startsWith(`${release}-`)))
    return `its version has a suffix, which may mean before ${release} or after it`;
  // Prometheus 2.50 is the module's v0.50, and Go knows Grafana's releases only by their commits.
  const isModulesOwn = (bound: string) => isPseudoVersion(bound) || semver.major(bound) === 0;
  return bounds.some((it) => isUntagged(it) || (isForeign(version, module) && isModulesOwn(it)))
    ? otherNumbers
    : undefined;
}

/** Whether a version is too high for Go to give it to a module with this path. */
function isForeign(version: string, { path }: ModuleInBuild): boolean {
  return semver.major(version) > Math.max(1, majorOfPath(path));
}

const otherNumbers = "the advisory numbers its versions in another way";

function ordered(ranges: Ranges | null | undefined): Ranges {
  return (ranges ?? []).filter(({ type }) => type !== "GIT");
}

function startsWithoutEnd(ranges: Ranges | null | undefined): string[] {
  const lastSteps = ordered(ranges).flatMap(({ events }) => stepsOf(events)?.at(-1) ?? []);
  return lastSteps.filter(({ kind }) => kind === "introduced").map(({ at }) => at);
}

function boundsOf(ranges: Ranges | null | undefined): string[] {
  const steps = ordered(ranges).flatMap(({ events }) => stepsOf(events) ?? []);
  return steps.map(({ at }) => at).filter((at) => at !== start);
}

function standingInRanges({ ranges, versions }: Affected, version: string, objection: Objection): Standing | undefined {
  const lists = ordered(ranges).map(({ events }) => stepsOf(events));
  const listed = (versions ?? []).flatMap((it) => orderable(it) ?? []);
  if (lists.length === 0 && listed.length === 0) return uncertain(unreadable);
  const reason = objection([...boundsOf(ranges), ...listed]);
  if (reason) return uncertain(reason);
  const standings = lists.flatMap((steps) => (steps ? (standingAmong(steps, version) ?? []) : uncertain(unreadable)));
  if (listed.includes(version)) standings.push({ status: "affected", fixed: null });
  return standings.find(({ status }) => status === "affected") ?? standings[0];
}

const unreadable = "the advisory's versions cannot be put in order";

/** In order, if they can be put so. */
function stepsOf(events: Ranges[number]["events"]): Step[] | undefined {
  const marks = events.flatMap((event) => Object.entries(event)).filter(([, text]) => text !== "*");
  const steps = marks.flatMap(([kind, text]) => {
    const at = text === "0" ? start : orderable(text);
    return at ? { kind, text, at } : [];
  });
  if (steps.length < marks.length || !steps.some(({ kind }) => kind === "introduced")) return undefined;
  // Where one stretch ends at the version at which the next begins, that version is in the next.
  const rank = (kind: string) => ["fixed", "limit", "introduced", "last_affected"].indexOf(kind);
  return steps.sort((a, b) => semver.compare(a.at, b.at) || rank(a.kind) - rank(b.kind));
}

function standingAmong(steps: Step[], version: string): Standing | undefined {
  const passed = steps.filter(({ kind, at }) => semver.compare(at, version) < (kind === "last_affected" ? 0 : 1));
  if (passed.at(-1)?.kind !== "introduced") return undefined;
  const end = steps.slice(passed.length).find(({ kind }) => kind !== "introduced");
  return { status: "affected", fixed: end?.kind === "fixed" ? end.text : null };
}
