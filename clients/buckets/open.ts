import { type BucketScheme, providerOf } from "../../schemas/config/bucket-providers.ts";
import type { StorageLocation } from "../../schemas/config/source-config.ts";
import type { Archive, Bucket, PrefixListing, ProbeTarget } from "./bucket.ts";
import { FolderArchive } from "./folder-archive.ts";

type SourceBucket = Bucket & PrefixListing & ProbeTarget;
type Open<Client> = (place: StorageLocation) => Promise<Client>;

/** Each provider's SDK is loaded only if the configuration uses it. */
const clients: Record<BucketScheme | "folder", { bucket: Open<SourceBucket>; archive: Open<Archive> }> = {
  folder: {
    bucket: async ({ folder = "" }) => new (await import("./folder.ts")).FolderBucket(folder),
    archive: async ({ folder = "" }) => new FolderArchive(folder),
  },
  s3: remote(async (place) => new (await import("./s3.ts")).S3Bucket(place)),
  gs: remote(async (place) => new (await import("./gcs.ts")).GcsBucket(place)),
};

function remote(open: Open<SourceBucket & Archive>) {
  return { bucket: open, archive: open };
}

export const openBucket: Open<SourceBucket> = (place) => clients[providerOf(place)?.scheme ?? "folder"].bucket(place);
export const openArchive: Open<Archive> = (place) => clients[providerOf(place)?.scheme ?? "folder"].archive(place);
