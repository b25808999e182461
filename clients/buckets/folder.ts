import { createReadStream } from "node:fs";
import { readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { codeOf, Postponed } from "../../schemas/errors.ts";
import { systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { readLimited } from "../read-stream.ts";
import type { Bucket, BucketFile, IsEnough, PrefixListing, ProbeTarget, WatchListener } from "./bucket.ts";
import { type Found, find, findRoot, identityOf, unlessMissing, versionOf, walk } from "./folder-tree.ts";
import { FolderWatch, settleMs } from "./folder-watch.ts";

/** A local folder as a bucket. */
export class FolderBucket implements Bucket, PrefixListing, ProbeTarget {
  readonly #folder: string;
  readonly #names = new LRUCache<string, string[]>({ max: 16 });

  constructor(folder: string) {
    this.#folder = folder;
  }

  read(path: string, maxBytes: number): Promise<BucketFile | undefined> {
    const readSettled = async () => {
      const found = await this.#find(path);
      if (!found) return undefined;
      await systemClock.sleep(Math.min(settleMs, Number(found.stats.ctimeMs) + settleMs - Date.now()));
      const bytes = await readLimited(createReadStream(found.real), maxBytes).catch(unlessMissing);
      const version = versionOf(found.stats);
      if (bytes && version === (await this.version(path))) return { bytes, version };
      throw new Postponed(`${path} is still being written`, 0);
    };
    const shouldRetry = (error: unknown, failures: number) => error instanceof Postponed && failures < 20;
    return retry(readSettled, { clock: systemClock, maxDelayMs: 0, shouldRetry });
  }

  async version(path: string): Promise<string | undefined> {
    const found = await this.#find(path);
    return found && versionOf(found.stats);
  }

  async list(isEnough?: IsEnough): Promise<Map<string, string>> {
    const root = await findRoot(this.#folder);
    const versions = await walk(root, { isEnough });
    if (identityOf(root) === (await this.identity())) return versions;
    throw new Postponed(`the folder ${this.#folder} was replaced while it was being listed`, 0);
  }

  async startingWith(prefix: string): Promise<Map<string, string>> {
    const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
    const names = await this.#namesIn(join((await findRoot(this.#folder)).real, folder));
    const versions = new Map<string, string>();
    for (const path of names.filter((it) => it.startsWith(prefix.slice(folder.length))).map((it) => folder + it)) {
      const version = await this.version(path);
      if (version) versions.set(path, version);
    }
    return versions;
  }

  /** Each file in a folder asks for them. A folder that has only just changed could change again within its timestamp. */
  async #namesIn(folder: string): Promise<string[]> {
    const stats = await stat(folder, { bigint: true }).catch(unlessMissing);
    if (!stats) return [];
    const [key, isSettled] = [`${folder} ${versionOf(stats)}`, Date.now() - Number(stats.ctimeMs) > 2000];
    const names = this.#names.get(key) ?? (await readdir(folder).catch(unlessMissing)) ?? [];
    if (isSettled) this.#names.set(key, names);
    return names;
  }

  async identity(): Promise<string> {
    return identityOf(await findRoot(this.#folder));
  }

  async create(path: string, bytes: Uint8Array): Promise<boolean> {
    try {
      await writeFile(join((await findRoot(this.#folder)).real, path), bytes, { flag: "wx" });
      return true;
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      throw error;
    }
  }

  async remove(path: string): Promise<void> {
    await rm(join(this.#folder, path), { force: true });
  }

  watch(listener: WatchListener, signal: AbortSignal): Promise<void> {
    return new FolderWatch(this.#folder, listener, signal).start();
  }

  async #find(path: string): Promise<Found | undefined> {
    const found = await find(await findRoot(this.#folder), path);
    // The folder is looked for again, since a file also vanishes with its volume.
    if (!found) await findRoot(this.#folder);
    return found?.stats.isFile() ? found : undefined;
  }
}
