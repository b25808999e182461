import type { GitSettings } from "../../schemas/config/git.ts";
import { systemClock } from "../control/clock.ts";
import { filesAt, type GitFile } from "../git/files.ts";
import { Refresher } from "../git/refresher.ts";
import { Repository, type Tip } from "../git/repository.ts";
import type { Bucket, BucketFile, PrefixListing } from "./bucket.ts";
import { isPartOfFolder } from "./folder-tree.ts";

interface Snapshot {
  tip: Tip;
  files: Map<string, GitFile>;
  /** Sorted. */
  paths: string[];
}

/**
 * A folder of a Git repository as a bucket.
 *
 * Each call is answered for where the server says the ref points after the call began. So the clone is only a cache, and
 * a worker whose clone is behind cannot take an old version for the current one, or a new file for a deleted one.
 */
export class GitBucket implements Bucket, PrefixListing {
  readonly #repository: Repository;
  readonly #folder: string;
  readonly #current: Refresher<Snapshot>;
  #snapshot: Snapshot | undefined;

  constructor(settings: GitSettings, clock = systemClock) {
    this.#repository = new Repository(settings, clock);
    this.#folder = settings.folder;
    this.#current = new Refresher(() => this.#refresh(), clock);
  }

  async read(path: string, maxBytes: number): Promise<BucketFile | undefined> {
    const readFrom = async ({ tip, files }: Snapshot) => {
      const file = files.get(path);
      if (!file) return undefined;
      const bytes = await tip.clone.read(file, maxBytes);
      return { bytes, version: versionOf(file), versionId: file.commit };
    };
    // After a failure in the clone, the next snapshot has a new one.
    return readFrom(await this.#current.promptly()).catch(async () => readFrom(await this.#current.promptly()));
  }

  async version(path: string): Promise<string | undefined> {
    const file = (await this.#current.promptly()).files.get(path);
    return file && versionOf(file);
  }

  list(): Promise<Map<string, string>> {
    return this.startingWith("");
  }

  async startingWith(prefix: string): Promise<Map<string, string>> {
    return versionsIn(await this.#current.promptly(), prefix);
  }

  async poll(): Promise<Map<string, string>> {
    return versionsIn(await this.#current.patiently(), "");
  }

  close(): Promise<void> {
    return this.#repository.close();
  }

  async #refresh(): Promise<Snapshot> {
    const tip = await this.#repository.update();
    if (this.#snapshot?.tip === tip) return this.#snapshot;
    const files = await filesAt({ ...tip, folder: this.#folder }, isPartOfFolder);
    this.#snapshot = { tip, files, paths: [...files.keys()].sort() };
    return this.#snapshot;
  }
}

function versionsIn({ files, paths }: Snapshot, prefix: string): Map<string, string> {
  const [from, to] = [
    countWhile(paths, (it) => it < prefix),
    countWhile(paths, (it) => it < prefix || it.startsWith(prefix)),
  ];
  return new Map(
    paths.slice(from, to).flatMap((path): [string, string][] => {
      const file = files.get(path);
      return file ? [[path, versionOf(file)]] : [];
    }),
  );
}

/** A merge can change what a link leads to and leave its newest commit as it was, so the blob counts too. */
function versionOf({ commit, blob }: GitFile): string {
  return `${commit}:${blob}`;
}

/** A binary search, since each signed file asks for its neighbours. */
function countWhile(sorted: string[], holds: (item: string) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(sorted[middle] ?? "")) low = middle + 1;
    else high = middle;
  }
  return low;
}
