export interface BucketFile {
  /** Cut one byte past the limit. */
  bytes: Uint8Array;
  version: string;
  versionId?: string;
}

/**
 * Where a source's files are. Paths are relative to the source.
 *
 * `undefined` means that the file certainly does not exist. Any doubt, such as a time-out, a refusal or a missing
 * bucket, is thrown instead, since absence uninstalls.
 */
export interface Bucket {
  read(path: string, maxBytes: number): Promise<BucketFile | undefined>;
  /** A token that differs whenever the content does. `read` and `list` give the same one. */
  version(path: string): Promise<string | undefined>;
  /** Every file's version, by path. It throws rather than return a part. */
  list(): Promise<Map<string, string>>;
  /** For a bucket that sends no notifications of its own. Resolves once it is watching. */
  watch?(listener: WatchListener, signal: AbortSignal): Promise<void>;
}

export interface WatchListener {
  onChange(path: string): void;
  onError(error: unknown): void;
}
