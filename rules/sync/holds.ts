import type { ClusterSettings, Entry } from "../../schemas/records/catalog.ts";
import type { Hold } from "../../schemas/records/cluster-state.ts";
import { toTheSecond } from "../../schemas/time.ts";
import type { Signed } from "../catalog/envelope.ts";
import { truncateList } from "../text/printable.ts";
import { allowlistNames } from "./content.ts";
import type { StoredFile, Versions } from "./versions.ts";

/** A file that is installed, and that the catalog says is deleted. */
export interface Deletion {
  entry: Signed<Entry>;
  since: number;
  /** Its hold so far. */
  hold: Hold | undefined;
}

export interface HoldInput {
  settings: Pick<ClusterSettings, "holds">;
  /** The names of the revoked allowlists. */
  revoked: { has(name: string): boolean };
  /** Those of some allowlists that running pods could not restart without. Nothing, while the pods are not known. */
  neededAmong(leaving: ReadonlySet<string>): ReadonlySet<string> | undefined;
  now: number;
}

/** Once a file is held, only a newer version that passed shows that it has returned. */
export function deletionOf(stored: StoredFile | undefined, versions: Versions, now: number): Deletion | undefined {
  const [entry, hold, newest] = [stored?.entry, stored?.notes.hold, versions.newest?.value];
  if (!entry?.value.content || (newest?.content && newest.generation > entry.value.generation)) return undefined;
  if (hold) return { entry, since: hold.since, hold };
  if (versions.fallback || newest?.content) return undefined;
  const removal = newest ? newest.removal : { ...versions.floor, reason: "deleted" };
  const { reason, generation = 0 } = removal ?? {};
  return reason === "deleted" && generation > entry.value.generation
    ? { entry, since: Math.min(generation, now), hold }
    : undefined;
}

/**
 * Which deleted files stay, by id. The pods are looked at once, as the file goes. A workload that restarts has a moment
 * with no pod, and must not lose its allowlist then.
 */
export function holdsFor(deletions: ReadonlyMap<string, Deletion>, input: HoldInput): Map<string, Hold> {
  const inTime = [...deletions].flatMap(([id, deletion]) => {
    const { source, trust } = deletion.entry.value;
    const terms = input.settings.holds.find((it) => it.source === source && it.trust === trust);
    const until = deletion.since + (terms?.ms ?? 0);
    return input.now < until ? { id, until, ...deletion } : [];
  });
  const leaving = new Set([...deletions.values()].flatMap(({ entry }) => allowlistNames(entry.value)));
  const needed = inTime.some(({ hold }) => !hold?.allowlists) ? input.neededAmong(leaving) : undefined;
  const holds = new Map<string, Hold>();
  for (const { id, entry, since, until, hold } of inTime) {
    const names = hold?.allowlists ?? (needed && allowlistNames(entry.value).filter((name) => needed.has(name)));
    const allowlists = names?.filter((name) => !input.revoked.has(name));
    if (allowlists?.length !== 0) holds.set(id, { since, until, allowlists });
  }
  return holds;
}

export function describeHold({ until, allowlists = [] }: Hold): string {
  const whose =
    allowlists.length > 0
      ? `pods depend on ${truncateList(allowlists, 3).join(", ")}`
      : "the cluster's pods are not known yet";
  return `the file was deleted, and is kept until ${toTheSecond(until)} because ${whose}. Upload it again, or run hallpass revoke.`;
}
