import { type Entry, type IndexPart, isTombstone } from "../../schemas/records/catalog.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import { unitMs } from "../../schemas/time.ts";

// A cluster obeys nothing below what it has heard. After NATS has lost records that were dated ahead, only the clusters'
// reports tell how high that is.

/** Or a cluster that lies could use up the generations. */
const maxClaimMs = 3650 * unitMs.d;
/** Whatever dated one record ahead probably went on to date others, which the cluster may not have reported. */
const headroomMs = unitMs.h;

/** The generation that passes all that is claimed, or 0 if nothing believable is. */
function above(claims: number[], now: number): number {
  const highest = highestOf(claims.filter((claim) => claim <= now + maxClaimMs));
  return highest && highest + (highest > now ? headroomMs : 1);
}

export function highestOf(generations: number[]): number {
  return generations.reduce((a, b) => Math.max(a, b), 0);
}

interface KnownSource {
  name: string;
  /** By path. An entry that does not verify is absent. */
  files: ReadonlyMap<string, { entry: Entry | undefined }>;
  index: IndexPart[];
}

/**
 * The generation that a source's records must reach, if a cluster has heard a later one than the catalog has, or else 0.
 * The reports must have been read before the catalog.
 */
export function sourceFloor({ name, files, index }: KnownSource, reports: StatusReport[], now: number): number {
  const indexed = highestOf(index.map(({ generation }) => generation)) || now;
  function knownFor(path: string): number {
    const file = files.get(path);
    if (!file) return indexed;
    if (!file.entry) return Math.max(indexed, now);
    const { generation } = file.entry;
    return isTombstone(file.entry) ? Math.max(generation, indexed) : generation;
  }
  const newest = highestOf([indexed, ...[...files.keys()].map(knownFor)]);
  const claims = reports.flatMap(({ files, heard }) => [
    ...files.filter((it) => it.source === name && it.generation > knownFor(it.path)),
    ...(heard?.sources ?? []).filter((it) => it.source === name && it.generation > newest),
  ]);
  return above(
    claims.map(({ generation }) => generation),
    now,
  );
}

/** Likewise for a cluster's settings. Of an agent that does not say, files that are dated ahead are the only sign. */
export function settingsFloor(published: number, reports: StatusReport[], now: number): number {
  const claims = reports.flatMap(
    ({ heard, files }) => heard?.settings ?? files.map(({ generation }) => generation).filter((it) => it > now),
  );
  return above(
    claims.filter((claim) => claim > published),
    now,
  );
}
