import type { AllowlistReview, EntryReview, GrantReview } from "../../schemas/output/review.ts";
import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { UseHistory } from "../../schemas/records/use.ts";
import { isoTime } from "../../schemas/time.ts";
import { type Allowlist, type ContainerRule, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { fileId } from "../catalog/paths.ts";
import { keyOfWorkload } from "../drift/stored-summary.ts";
import { compileEntry } from "../sync/content.ts";
import { compareText, unique } from "../text/order.ts";
import { truncateList } from "../text/printable.ts";
import { hostNamespaces } from "../workload/workload.ts";
import { reviewGrants } from "./grants.ts";
import type { Holder, Observation, Observations } from "./observations.ts";

/** What no count can show. */
export const observationCaveats = [
  "A container that has not yet met a failure, an upgrade or a reboot may need more then.",
  "Without privileged, a container also gets seccomp, AppArmor and SELinux confinement, a masked /proc and no host devices.",
  "A use through a descriptor that another process opened is not seen, and a preempted kernel can miss a single one.",
];

/** An allowlist of the catalog, and the containers that it has admitted. */
export interface GrantingAllowlist {
  file: FileRef;
  allowlist: Allowlist;
  holders: Holder[];
}

export function grantingAllowlistsOf(entries: readonly Entry[], observations: Observations): GrantingAllowlist[] {
  return entries
    .flatMap((entry) => {
      const file = { source: entry.source, path: entry.path };
      return compileEntry(entry).allowlists.map((allowlist) => ({
        file,
        allowlist,
        holders: observations.holdersOf(file, allowlist.name),
      }));
    })
    .sort((a, b) => compareText(a.allowlist.name, b.allowlist.name) || compareText(fileId(a.file), fileId(b.file)));
}

/** Those that matched an entry. Under an earlier upload the entries may have been in another order, so names decide. */
export function holdersOfEntry({ allowlist, holders }: GrantingAllowlist, list: EntryList, position: number): Holder[] {
  const { terms, [list]: rules } = allowlist;
  return holders.filter(({ pass, container }) => {
    const namesake = rules.findIndex(({ entry }) => entry.name === container.name);
    return (
      pass.list === list &&
      (pass.sha256 === terms.origin?.sha256 || namesake < 0 ? pass.position : namesake) === position
    );
  });
}

export function reviewAllowlist(granting: GrantingAllowlist, observations: Observations): AllowlistReview {
  const { file, allowlist, holders } = granting;
  const { matchingCriteria: criteria } = allowlist.document;
  return {
    ...file,
    name: allowlist.name,
    state: holders.length > 0 ? "in use" : observations.uncounted.length > 0 ? "unknown" : "unused",
    workloads: usersIn(holders),
    watched: watchOf(observations.of(holders)),
    entries: entryLists.flatMap((list) =>
      allowlist[list].map((rule, position) => reviewEntry(granting, rule, list, position, observations)),
    ),
    unmeasured: hostNamespaces.filter((field) => criteria[field]),
    unpinned: unique(holders.flatMap(({ container }) => (container.isPinned ? [] : container.image))).sort(),
  };
}

function reviewEntry(
  granting: GrantingAllowlist,
  rule: ContainerRule,
  list: EntryList,
  position: number,
  observations: Observations,
): EntryReview {
  const holders = holdersOfEntry(granting, list, position);
  const seen = observations.of(holders);
  if (holders.length === 0)
    for (const doubts of Object.values(seen.doubts)) doubts.push("no container has matched this entry");
  const grants = reviewGrants(rule, granting.allowlist, holders, seen);
  const doubts = grants.some(({ use }) => use === "unknown") ? unique(Object.values(seen.doubts).flat()) : [];
  return { list, position, container: rule.entry.name, grants, doubts: truncateList(doubts, 5) };
}

function usersIn(holders: readonly Holder[]): AllowlistReview["workloads"] {
  const users = new Map<string, AllowlistReview["workloads"][number]>();
  for (const [{ workload, pods, leftAt }, cluster] of new Map(
    holders.map(({ counted, cluster }) => [counted, cluster]),
  )) {
    const key = `${cluster} ${keyOfWorkload(workload)}`;
    users.set(key, {
      cluster,
      ...workload,
      pods: pods + (users.get(key)?.pods ?? 0),
      lastRanAt: leftAt === undefined ? null : isoTime(leftAt),
    });
  }
  return [...users.values()];
}

function watchOf({ histories, nodes }: Observation): AllowlistReview["watched"] {
  if (histories.length === 0) return null;
  const max = (of: (history: UseHistory) => number) => histories.map(of).reduce((a, b) => Math.max(a, b));
  return {
    from: isoTime(-max(({ from }) => -from)),
    until: isoTime(max(({ until }) => until)),
    longestSeconds: Math.round(max(({ longestMs }) => longestMs) / 1000),
    nodes: nodes.length,
  };
}

/** The grants that it could do without, in whole or in part. */
export function unusedGrantsOf({ entries }: Pick<AllowlistReview, "entries">): GrantReview[] {
  return entries.flatMap(({ grants }) => grants).filter(({ use }) => use === "unused" || use === "read");
}
