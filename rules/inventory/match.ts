import semver from "semver";
import type { Build, BuildModule } from "../../schemas/images/build.ts";
import type { Affected } from "../../schemas/images/osv.ts";
import { compareText } from "../text/order.ts";
import type { Advisories } from "./advisories.ts";
import { modulesOf, orderable } from "./versions.ts";

export interface AdvisoryMatch {
  id: string;
  aliases: string[];
  summary: string | null;
  module: string;
  version: string | null;
  /** `uncertain` where one of the versions cannot be put in order. */
  status: "affected" | "uncertain";
  fixed: string | null;
}

type Standing = Pick<AdvisoryMatch, "status" | "fixed">;

const ecosystems = { go: "Go", rust: "crates.io", packed: "" };
const uncertain: Standing = { status: "uncertain", fixed: null };

/** It goes by modules, and does not know whether the faulty code was linked in or is ever called. */
export function matchAdvisories(build: Build, advisories: Advisories): AdvisoryMatch[] {
  // A fork's versions are its own, so what is known of the original may or may not hold.
  const modules: BuildModule[] = modulesOf(build).flatMap((it) =>
    it.replaces ? [it, { path: it.replaces, version: null }] : it,
  );
  // What is wrong with the toolchain is not in the programs that it builds.
  if (build.program?.startsWith("cmd/")) modules.push({ path: "toolchain", version: build.goVersion ?? null });
  const found = new Map<string, AdvisoryMatch>();
  for (const { path, version, unpublished } of modules) {
    for (const { advisory, affected } of advisories.about(ecosystems[build.kind], path)) {
      const standing = isForPlatform(affected, build) && standingIn(affected, orderable(version));
      const { id, aliases, summary = null } = advisory;
      const key = `${id} ${path} ${version}`;
      if (standing && found.get(key)?.status !== "affected")
        found.set(key, {
          id,
          aliases: aliases ?? [],
          summary,
          module: path,
          version,
          ...(unpublished ? uncertain : standing),
        });
    }
  }
  return [...found].sort(([a], [b]) => compareText(a, b)).map(([, match]) => match);
}

/** An old Go program does not say what it was built for, but it is ELF. */
function isForPlatform(
  { ecosystem_specific: specific }: Affected,
  { settings: { GOOS = "linux", GOARCH } }: Build,
): boolean {
  const takes = (list: string[] | null | undefined, ours: string | undefined) =>
    !list?.length || !ours || list.includes(ours);
  return (
    !specific?.imports?.length ||
    specific.imports.some(({ goos, goarch }) => takes(goos, GOOS) && takes(goarch, GOARCH))
  );
}

function standingIn(
  { ranges, versions, ecosystem_specific: specific }: Affected,
  version: string | undefined,
): Standing | undefined {
  const ordered = (ranges ?? []).filter(({ type }) => type !== "GIT");
  if (!version || (ordered.length === 0 && !versions?.length)) return uncertain;
  const standings = ordered.flatMap(
    ({ events }) => standingInRange(events, version, Boolean(specific?.custom_ranges?.length)) ?? [],
  );
  if (versions?.some((it) => orderable(it) === version)) standings.push({ status: "affected", fixed: null });
  return standings.find(({ status }) => status === "affected") ?? standings[0];
}

function standingInRange(
  events: NonNullable<Affected["ranges"]>[number]["events"],
  version: string,
  hasCustomRanges: boolean,
): Standing | undefined {
  const marks = events.flatMap((event) => Object.entries(event)).filter(([, text]) => text !== "*");
  const steps = marks.flatMap(([kind, text]) => {
    const at = text === "0" ? "0.0.0-0" : orderable(text);
    return at ? { kind, text, at } : [];
  });
  if (steps.length < marks.length || !steps.some(({ kind }) => kind === "introduced")) return uncertain;
  // Where one stretch ends at the version at which the next begins, that version is in the next.
  const rank = (kind: string) => ["fixed", "limit", "introduced", "last_affected"].indexOf(kind);
  steps.sort((a, b) => semver.compare(a.at, b.at) || rank(a.kind) - rank(b.kind));
  const passed = steps.filter(({ kind, at }) => semver.compare(at, version) < (kind === "last_affected" ? 0 : 1));
  if (passed.at(-1)?.kind !== "introduced") return undefined;
  const end = steps.slice(passed.length).find(({ kind }) => kind !== "introduced");
  return !end && hasCustomRanges ? uncertain : { status: "affected", fixed: end?.kind === "fixed" ? end.text : null };
}
