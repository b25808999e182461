import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { GitSettings } from "../../schemas/config/git.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { formatBytes, limits } from "../../schemas/limits.ts";
import { within } from "../control/signals.ts";
import { withAccess } from "./access.ts";
import { readAll } from "./output.ts";
import { type GitOptions, runGit } from "./run.ts";
import { makeScratch, removeScratch } from "./scratch.ts";

const measureEveryMs = 250;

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
  /** A command has failed in it, so it may be damaged or gone. */
  isSuspect = false;
  readonly #options: GitOptions & { gitDir: string };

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
    try {
      void keepMeasuring();
      await withAccess(settings, ({ config, ...access }) =>
        readAll(this.run(args, { ...access, config: { ...config, ...fetchConfig }, signal: fetching.signal })),
      );
      await measure();
      fetching.signal.throwIfAborted();
    } catch (error) {
      this.isSuspect = true;
      throw error;
    } finally {
      fetching.abort();
    }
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
