import type { SourceConfig } from "../../schemas/pipeline-config.ts";
import type { Bucket } from "./bucket.ts";

/** Each provider's SDK is loaded only if a source uses it. */
export async function openBucket(source: SourceConfig): Promise<Bucket> {
  if (source.folder !== undefined) return new (await import("./folder.ts")).FolderBucket(source.folder);
  return new (await import("./s3.ts")).S3Bucket(source);
}
