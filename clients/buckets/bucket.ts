export interface BucketFile {
  /** Cut one byte past the limit. */
  bytes: Uint8Array;
  version: string;
  versionId?: string;
  /** The files beside it, in a source of signed files. */
  signatures?: { name: string; bytes: Uint8Array }[];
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
  /** Every file's version, by path. It throws rather than return a part, unless `isEnough` has asked for one. */
  list(isEnough?: IsEnough): Promise<Map<string, string>>;
  /**
   * For a bucket whose other calls throw `Postponed` rather than wait: a listing that always asks, and waits. It is for a
   * caller that holds up no other work.
   */
  poll?(): Promise<Map<string, string>>;
  /** For a bucket that can be replaced under the same name: a token that then differs. */
  identity?(): Promise<string>;
  /** For a bucket that sends no notifications of its own. Resolves once it is watching. */
  watch?(listener: WatchListener, signal: AbortSignal): Promise<void>;
  /** For a bucket that keeps something on this machine. */
  close?(): Promise<void>;
}

/** A bucket in which a file's signatures can be found. */
export interface PrefixListing {
  /** The versions of the files whose paths start with `prefix`, which ends part-way through a name. */
  startingWith(prefix: string): Promise<Map<string, string>>;
}

/** Is given each path of a listing in turn, and ends it. */
export type IsEnough = (path: string) => boolean;

/** A source, as `hallpass doctor --write-probe` writes to it. Nothing else does. */
export interface ProbeTarget {
  /** Tells whether the path was free. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
  remove(path: string): Promise<void>;
}

export interface WatchListener {
  onChange(path: string): void;
  onError(error: unknown): void;
}

export interface StoredObject {
  version: string;
  /** What its writer said of it. */
  labels: Readonly<Record<string, unknown>>;
}

/** A bucket that we write to. A write names the version that it replaces, and tells whether that was still there. */
export interface WritableBucket {
  /** Every object whose path starts with `prefix`. */
  describeAll(prefix?: string): Promise<Map<string, StoredObject>>;
  /** Returns the new version. */
  write(
    path: string,
    text: string,
    labels: Record<string, string>,
    over: string | undefined,
  ): Promise<string | undefined>;
  delete(path: string, version: string): Promise<boolean>;
}

/** A bucket in which nothing is ever changed or deleted, so that it can be under a retention lock. */
export interface Archive {
  read(path: string, maxBytes: number): Promise<Pick<BucketFile, "bytes"> | undefined>;
  /** Every path below a folder, which ends in a slash. */
  pathsBelow(folder: string): Promise<string[]>;
  /** Tells whether the path was free. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
}
