import type { FileRef } from "../../schemas/records/catalog.ts";
import { notifiedEveryMs, type SourceStatus } from "../../schemas/records/state.ts";
import { isProbe } from "../documents/file-names.ts";

const maxProbes = 8;

/** Nothing, if the record already says as much. */
export function afterNotification(
  stored: SourceStatus | undefined,
  { source, path }: FileRef,
  now: number,
): SourceStatus | undefined {
  const probes = stored?.probes ?? [];
  if (isProbe(path) && !probes.includes(path))
    return { ...stored, source, notifiedAt: now, probes: [...probes, path].slice(-maxProbes) };
  const isRecent = stored?.notifiedAt !== undefined && Math.abs(now - stored.notifiedAt) < notifiedEveryMs;
  return isRecent ? undefined : { ...stored, source, notifiedAt: now };
}

/** Two listings that differ show a change, whether or not a notification told of it. */
export function afterListing(
  stored: SourceStatus | undefined,
  next: Pick<SourceStatus, "source" | "error"> & { listing: NonNullable<SourceStatus["listing"]> },
  now: number,
): SourceStatus {
  const earlier = stored?.listing;
  // What is known of one bucket says nothing of the one that has replaced it.
  if (earlier && earlier.place !== next.listing.place)
    return { ...next, filledIn: stored.filledIn, emptiedUpTo: stored.emptiedUpTo };
  const hasChanged = earlier && earlier.content !== next.listing.content;
  const changed = hasChanged ? { after: earlier.startedAt, before: now } : stored?.changed;
  return { ...stored, ...next, error: next.error, changed };
}
