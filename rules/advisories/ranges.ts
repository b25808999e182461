import type { BuildModule } from "../../schemas/images/build.ts";
import type { Affected, Ranges } from "../../schemas/images/osv.ts";
import { isPseudoVersion, isUntagged, majorOfPath, orderable, semver } from "../binaries/versions.ts";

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

/**
 * Go's database moves the versions that Go does not know into `custom_ranges`, and leaves `ranges` with no end. They are
 * the product's own numbers, so they also serve where `ranges` cannot be held against a product's own version.
 */
export function standingIn(affected: Affected, module: ModuleInBuild): Standing | undefined {
  const version = orderable(module.version);
  if (!version) return uncertain("its version is unknown");
  const own = standingInRanges(affected, version, (bounds) => objectionToRanges(module, version, bounds));
  const ranges = affected.ecosystem_specific?.custom_ranges;
  if (!ranges?.length || (own?.status === "affected" && own.fixed)) return own;
  const custom = standingInRanges({ ranges }, version, (bounds) => objectionToCustom(module, version, bounds));
  const isOpen = isOpenEnded(affected);
  if (own) return own.status === "affected" && !isOpen ? own : custom;
  return custom?.status === "affected" && !isOpen ? custom : undefined;
}

function objectionToRanges(
  { path, isMain, stamped }: ModuleInBuild,
  version: string,
  bounds: string[],
): string | undefined {
  if (isMain && isUntagged(version) && !bounds.every(isUntagged))
    return "it was built with no tag, so its version is unknown";
  if (!stamped) return undefined;
  // Prometheus 2.50 is the module's v0.50, and Go knows Grafana's releases only by their commits.
  const isForeign = semver.major(version) > Math.max(1, majorOfPath(path));
  const isUnlike = (bound: string) =>
    isUntagged(bound) || (isForeign && (isPseudoVersion(bound) || semver.major(bound) === 0));
  return bounds.some(isUnlike) ? otherNumbers : undefined;
}

function objectionToCustom({ stamped }: ModuleInBuild, version: string, bounds: string[]): string | undefined {
  if (isPseudoVersion(version)) return "it is a commit, and the advisory names releases";
  const isAlike = bounds.length === 0 || bounds.some((bound) => semver.major(bound) <= semver.major(version));
  return stamped || isAlike ? undefined : otherNumbers;
}

const otherNumbers = "the advisory numbers its versions in another way";

function ordered(ranges: Ranges | null | undefined): Ranges {
  return (ranges ?? []).filter(({ type }) => type !== "GIT");
}

function isOpenEnded({ ranges }: Affected): boolean {
  return ordered(ranges).some(({ events }) => stepsOf(events)?.at(-1)?.kind === "introduced");
}

function standingInRanges({ ranges, versions }: Affected, version: string, objection: Objection): Standing | undefined {
  const lists = ordered(ranges).map(({ events }) => stepsOf(events));
  const listed = (versions ?? []).flatMap((it) => orderable(it) ?? []);
  if (lists.length === 0 && listed.length === 0) return uncertain(unreadable);
  const bounds = lists.flatMap((steps) => steps?.map(({ at }) => at) ?? []).filter((at) => at !== start);
  const reason = objection([...bounds, ...listed]);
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
