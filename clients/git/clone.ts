import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { GitSettings } from "../../schemas/config/git.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { formatBytes, KiB, limits } from "../../schemas/limits.ts";
import { coalesce } from "../control/coalesce.ts";
import { within } from "../control/signals.ts";
import { readLimited } from "../read-stream.ts";
import { withAccess } from "./access.ts";
import { readAll, readBlobs, type TreeEntry } from "./output.ts";
import { type GitOptions, runGit } from "./run.ts";
import { makeScratch, removeScratch } from "./scratch.ts";

const measureEveryMs = 250;
/** A larger file gets a run of git to itself, which can be cut short. */
const maxBatchedBytes = 32 * KiB;

const fetchConfig = {
  // Whatever arrives stays a pack, so that one folder shows the clone's size.
  "fetch.unpackLimit": "1",
  // Housekeeping stays within the fetch's time-out.
  "gc.autoDetach": "false",
  "maintenance.autoDetach": "false",
  // With a commit graph, `log` orders commits by other code, and every worker must get the same order.
  "gc.writeCommitGraph": "false",
};

export class CloneTooLarge extends HallpassError {
  constructor(maxBytes: number) {
    const limit = formatBytes(maxBytes);
    super("unavailable", `the ref's history is over the limit of ${limit}. Keep the files in a smaller repository.`);
  }
}

/** A bare repository in a temporary folder. It has no remote, hook or working tree, and is never repaired. */
export class Clone {
  /** A command that needs no server has failed in it, so it may be damaged or gone. */
  isSuspect = false;
  readonly #options: GitOptions & { gitDir: string };
  readonly #wanted: TreeEntry[] = [];
  readonly #readWanted = coalesce(() => {
    const files = this.#wanted.splice(0);
    const input = files.map(({ blob }) => `${blob}\n`).join("");
    return readBlobs(this.run(["cat-file", "--batch="], { input }), files).catch((error: unknown) => {
      // git reports a missing object in its output, and not by its status.
      this.isSuspect = true;
      throw error;
    });
  });

  private constructor(options: GitOptions & { gitDir: string }) {
    this.#options = options;
  }

  /** The length of `id` tells which hash the repository uses. */
  static async create(id: string, options: GitOptions): Promise<Clone> {
    const clone = new Clone({ ...options, gitDir: await makeScratch() });
    const format = `--object-format=${id.length === 64 ? "sha256" : "sha1"}`;
    await readAll(clone.run(["init", "--quiet", "--bare", "--template=", format])).catch(async (error: unknown) => {
      await clone.remove();
      throw error;
    });
    return clone;
  }

  /** It asks for an object and not for a name, so that it gets what was resolved however the ref has moved since. */
  async fetch(settings: GitSettings, id: string, maxBytes: number = limits.gitCloneBytes): Promise<void> {
    const { clock, signal } = this.#options;
    const fetching = within(signal);
    const measure = async () => {
      if ((await this.#size()) > maxBytes) fetching.abort(new CloneTooLarge(maxBytes));
    };
    const keepMeasuring = async () => {
      for (; !fetching.signal.aborted; await clock.sleep(measureEveryMs, fetching.signal)) await measure();
    };
    const flags = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"];
    const args = ["fetch", ...flags, "--", settings.url, `+${id}:refs/hallpass/tip`];
    const options = { ...this.#options, signal: fetching.signal };
    try {
      void keepMeasuring();
      await withAccess(settings, ({ config, ...access }) =>
        readAll(runGit(args, { ...options, ...access, config: { ...config, ...fetchConfig } })),
      );
      await measure();
      fetching.signal.throwIfAborted();
    } finally {
      fetching.abort();
    }
  }

  /** Cut one byte past the limit. Starting git costs more than a file does, so reads that come together share a run. */
  async read(file: TreeEntry, maxBytes: number): Promise<Buffer> {
    if (file.size > Math.min(maxBytes, maxBatchedBytes))
      return readLimited(this.run(["cat-file", "blob", file.blob]), maxBytes);
    this.#wanted.push(file);
    const bytes = (await this.#readWanted()).get(file);
    if (!bytes) throw new Error("a batch left out a file that it was given");
    return bytes;
  }

  async *run(args: string[], options?: Partial<GitOptions>): AsyncGenerator<Buffer> {
    try {
      yield* runGit(args, { ...this.#options, ...options });
    } catch (error) {
      this.isSuspect = true;
      throw error;
    }
  }

  remove(): Promise<void> {
    this.isSuspect = true;
    return removeScratch(this.#options.gitDir);
  }

  async #size(): Promise<number> {
    const packs = join(this.#options.gitDir, "objects", "pack");
    const names = await readdir(packs).catch(() => []);
    const files = await Promise.all(names.map((name) => stat(join(packs, name)).catch(() => undefined)));
    return files.reduce((sum, file) => sum + (file?.size ?? 0), 0);
  }
}
