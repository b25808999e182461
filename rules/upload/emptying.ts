import type { SourceStatus } from "../../schemas/records/state.ts";
import { isCatalogued, isProbe } from "../documents/file-names.ts";

// Whether a source was emptied, as opposed to having its files deleted one at a time. Events are ordered by the
// catalog's revisions, and never by a clock.

/** Whether a source that has this file is not empty. A new volume or a fresh checkout may have the others. */
export function fillsSource(path: string): boolean {
  const isLitter = path.split("/").some((name) => name.startsWith(".") || name === "lost+found");
  return isCatalogued(path) && !isProbe(path) && !isLitter;
}

export interface EmptySource {
  place: string;
  /** Where its files were last seen, if that is known. */
  filledIn: string | undefined;
  /** Whether the catalog has any entry of the source, if only a removal. */
  isKnown: boolean;
  /** How many files the catalog still has. */
  files: number;
}

export function wasEmptied({ place, filledIn, isKnown, files }: EmptySource): boolean {
  return files > 1 || filledIn !== place || !isKnown;
}

/** Whether the file of the entry at this revision had gone when its source was found emptied. */
export function isPartOfEmptying(status: SourceStatus | undefined, revision: number): boolean {
  return status?.emptiedUpTo !== undefined && revision <= status.emptiedUpTo;
}

/** Whether an emptying is on record, and no file has been seen since. */
export function isStillEmptied(status: SourceStatus | undefined): boolean {
  return status?.emptiedUpTo !== undefined && status.filledIn === undefined;
}

/** Nothing, if the record already says as much. `before` is the record as it was before the listing. */
export function afterEmptying(
  stored: SourceStatus | undefined,
  before: SourceStatus | undefined,
  { source, revision }: { source: string; revision: number },
): SourceStatus | undefined {
  if (isStillEmptied(stored)) return undefined;
  // A file that was seen since the listing began still counts.
  const filledIn = stored?.filledIn === before?.filledIn ? undefined : stored?.filledIn;
  return { ...stored, source, filledIn, emptiedUpTo: Math.max(revision, stored?.emptiedUpTo ?? 0) };
}

/** After a listing that found files. An emptying stays on record until the catalog has all its removals. */
export function afterFilesSeen(
  stored: SourceStatus,
  before: SourceStatus | undefined,
  { place, awaitsRemovals }: { place: string; awaitsRemovals: boolean },
): SourceStatus {
  const isOvertaken = stored.emptiedUpTo !== before?.emptiedUpTo || stored.filledIn !== before?.filledIn;
  if (isOvertaken) return stored;
  return { ...stored, filledIn: place, emptiedUpTo: awaitsRemovals ? stored.emptiedUpTo : undefined };
}
