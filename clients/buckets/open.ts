import type { Place } from "../../schemas/source-config.ts";
import type { Archive, Bucket } from "./bucket.ts";
import { FolderArchive } from "./folder-archive.ts";

export async function openBucket(place: Place): Promise<Bucket> {
  return place.folder === undefined ? openRemote(place) : new (await import("./folder.ts")).FolderBucket(place.folder);
}

export async function openArchive(place: Place): Promise<Archive> {
  return place.folder === undefined ? openRemote(place) : new FolderArchive(place.folder);
}

/** Each provider's SDK is loaded only if the configuration uses it. */
async function openRemote(place: Place): Promise<Bucket & Archive> {
  if (place.url?.startsWith("gs:")) return new (await import("./gcs.ts")).GcsBucket(place);
  return new (await import("./s3.ts")).S3Bucket(place);
}
