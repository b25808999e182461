import { systemClock } from "../../clients/control/clock.ts";
import { bucketPlace } from "../../functions/advisories/bucket-place.ts";
import { type AdvisoryPlace, readPlace } from "../../functions/advisories/files.ts";
import { Advisories, type IndexedAdvisory } from "../../rules/advisories/advisories.ts";
import type { StorageLocation } from "../../schemas/config/source-config.ts";
import { withCachedIndex } from "./advisory-cache.ts";
import { localPlace } from "./local-advisories.ts";

/** Reads the OSV files in a folder or a bucket. One that cannot be read is an error, or what it affects would look clean. */
export async function readAdvisories(location: StorageLocation, now = systemClock.now): Promise<Advisories> {
  return new Advisories(await readAdvisoryFiles(location, now));
}

export async function readAdvisoryFiles(location: StorageLocation, now = systemClock.now): Promise<IndexedAdvisory[]> {
  const place: AdvisoryPlace =
    location.folder === undefined ? await bucketPlace(location) : localPlace(location.folder, now);
  return withCachedIndex(location, (index) => readPlace(place, index));
}
