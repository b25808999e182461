import { type FSWatcher, watch } from "node:fs";
import { basename } from "node:path";
import pMap from "p-map";
import { codeOf } from "../../schemas/errors.ts";
import type { WatchListener } from "./bucket.ts";
import { type Found, findRoot, identityOf, isPartOfFolder, parentsOf, pathIn, walk } from "./folder-tree.ts";

/** Editors write in several steps, and half an allowlist can be valid. A file is read once it has been still this long. */
export const settleMs = 100;

/** No event tells of a mount, of a link that now leads elsewhere, or of a folder's return. */
const pollMs = 250;

/**
 * Tells of each file that differs from when it was last seen. An event only says where to look again, and a folder is
 * watched before it is read, so nothing can arrive between the two.
 */
export class FolderWatch {
  readonly #folder: string;
  readonly #listener: WatchListener;
  readonly #signal: AbortSignal;
  readonly #versions = new Map<string, string>();
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #due = new Set<string>();
  /** Of the folder that the watchers are on. */
  #stamp: string | undefined;
  #looking: Promise<unknown> = Promise.resolve();

  constructor(folder: string, listener: WatchListener, signal: AbortSignal) {
    this.#folder = folder;
    this.#listener = listener;
    this.#signal = signal;
  }

  async start(): Promise<void> {
    this.#signal.addEventListener("abort", () => this.#unwatch(""));
    this.#looking = this.#look(new Set([""])).catch(this.#listener.onError);
    await this.#looking;
    this.#poll();
  }

  #poll(): void {
    const check = async () => {
      const stamp = await findRoot(this.#folder).then(stampOf, () => missing);
      if (stamp !== this.#stamp) await this.#tell("");
      this.#poll();
    };
    if (!this.#signal.aborted) setTimeout(check, pollMs).unref();
  }

  /** The delay also hides the moment in which an editor has moved the old file away and not yet written the new. */
  #schedule(path: string): void {
    // The pipeline may read a file that is gone again before the next look.
    if (isPartOfFolder(path) && !this.#versions.has(path) && !this.#watchers.has(path))
      this.#versions.set(path, unread);
    clearTimeout(this.#timers.get(path));
    this.#timers.set(path, setTimeout(() => this.#timers.delete(path) && this.#tell(path), settleMs).unref());
  }

  /** Looks follow one another, and each takes all the paths that fell due during the one before. */
  #tell(path: string): Promise<unknown> {
    this.#due.add(path);
    this.#looking = this.#looking
      .then(async () => {
        const paths = new Set(this.#due);
        this.#due.clear();
        for (const changed of await this.#look(paths)) if (!this.#signal.aborted) this.#listener.onChange(changed);
      })
      .catch(this.#listener.onError);
    return this.#looking;
  }

  /** Gives the files that have changed at or below some paths, or anywhere if the folder is another one. */
  async #look(paths: ReadonlySet<string>): Promise<Set<string>> {
    if (paths.size === 0) return new Set();
    const root = await this.#root();
    if (!root || this.#signal.aborted) return new Set();
    const isAll = stampOf(root) !== this.#stamp || paths.has("");
    this.#stamp = stampOf(root);
    const tops = isAll ? [""] : [...paths].filter((path) => !parentsOf(path).some((it) => paths.has(it)));
    const changed = await pMap(tops, (from) => this.#lookAt(from, root), { concurrency: 64 });
    return new Set(changed.flat());
  }

  async #lookAt(from: string, root: Found): Promise<string[]> {
    const wasFolder = from === "" || this.#watchers.has(from);
    const before = wasFolder ? [...this.#versions.keys()].filter((it) => isWithin(from, it)) : [from];
    if (wasFolder) this.#unwatch(from);

    const { onError } = this.#listener;
    const found = await walk(root, { from, onFolder: (at, real) => this.#watch(at, real), onError });
    const isNewFolder = (it: string) => this.#versions.get(it) === unread && this.#watchers.has(it);
    const changed = [...before, ...found.keys()].filter(
      (it) => found.get(it) !== this.#versions.get(it) && !isNewFolder(it),
    );
    for (const it of before) this.#versions.delete(it);
    for (const [it, version] of found) this.#versions.set(it, version);
    return changed;
  }

  /** A missing folder is an outage. It is reported once, and its files are remembered for its return. */
  #root(): Promise<Found | undefined> {
    return findRoot(this.#folder).catch((error: unknown) => {
      if (this.#stamp !== missing) this.#listener.onError(error);
      this.#stamp = missing;
      this.#unwatch("");
      return undefined;
    });
  }

  #watch(path: string, real: string): void {
    if (this.#signal.aborted) return;
    const onEvent = (_type: string, name: string | null) => {
      // An event about the folder itself has the folder's name. A mounted ConfigMap changes by its link `..data`.
      if (name === null || name === basename(real) || name === "..data") this.#schedule(path);
      else this.#schedule(pathIn(path, name));
    };
    this.#watchers.get(path)?.close();
    try {
      this.#watchers.set(path, watch(real, onEvent).on("error", this.#listener.onError));
    } catch (error) {
      if (codeOf(error) !== "ENOENT") this.#listener.onError(error);
    }
  }

  #unwatch(folder: string): void {
    for (const [path, watcher] of this.#watchers)
      if (isWithin(folder, path) && this.#watchers.delete(path)) watcher.close();
  }
}

const missing = "missing";
const unread = "unread";

/** The owner and the mode are there because a new volume may become readable only after it is mounted. */
function stampOf(root: Found): string {
  const { dev, mode, uid, gid } = root.stats;
  return [root.real, identityOf(root), dev, mode, uid, gid].join(" ");
}

function isWithin(folder: string, path: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}
