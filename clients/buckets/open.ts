import type { SourceConfig } from "../../schemas/source-config.ts";
import type { Bucket } from "./bucket.ts";

/** Each provider's SDK is loaded only if a source uses it. */
export async function openBucket(source: SourceConfig): Promise<Bucket> {
  if (source.folder !== undefined) return new (await import("./folder.ts")).FolderBucket(source.folder);
  if (source.url?.startsWith("gs:")) return new (await import("./gcs.ts")).GcsBucket(source);
  return new (await import("./s3.ts")).S3Bucket(source);
}
