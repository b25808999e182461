import { type BucketScheme, providerOf } from "../../schemas/bucket-providers.ts";
import type { Place } from "../../schemas/source-config.ts";
import type { Archive, Bucket } from "./bucket.ts";
import { FolderArchive } from "./folder-archive.ts";

interface Client {
  bucket(place: Place): Promise<Bucket>;
  archive(place: Place): Promise<Archive>;
}

/** Each provider's SDK is loaded only if the configuration uses it. */
const clients: Record<BucketScheme | "folder", Client> = {
  folder: {
    bucket: async ({ folder = "" }) => new (await import("./folder.ts")).FolderBucket(folder),
    archive: async ({ folder = "" }) => new FolderArchive(folder),
  },
  s3: remote(async (place) => new (await import("./s3.ts")).S3Bucket(place)),
  gs: remote(async (place) => new (await import("./gcs.ts")).GcsBucket(place)),
};

function remote(open: (place: Place) => Promise<Bucket & Archive>): Client {
  return { bucket: open, archive: open };
}

export function openBucket(place: Place): Promise<Bucket> {
  return clients[providerOf(place)?.scheme ?? "folder"].bucket(place);
}

export function openArchive(place: Place): Promise<Archive> {
  return clients[providerOf(place)?.scheme ?? "folder"].archive(place);
}
