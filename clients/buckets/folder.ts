import { createReadStream } from "node:fs";
import { readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, Postponed } from "../../schemas/errors.ts";
import { systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { readLimited } from "../read-stream.ts";
import type { Bucket, BucketFile, IsEnough, ProbeTarget, WatchListener } from "./bucket.ts";
import { type Found, find, findRoot, identityOf, unlessMissing, versionOf, walk } from "./folder-tree.ts";
import { FolderWatch, settleMs } from "./folder-watch.ts";

/** A local folder as a bucket. */
export class FolderBucket implements Bucket, ProbeTarget {
  readonly #folder: string;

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
    const names = await readdir(join((await findRoot(this.#folder)).real, folder)).catch(unlessMissing);
    const versions = new Map<string, string>();
    for (const path of (names ?? []).map((name) => folder + name).filter((it) => it.startsWith(prefix))) {
      const version = await this.version(path);
      if (version) versions.set(path, version);
    }
    return versions;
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
