import type { Bucket } from "../../clients/buckets/bucket.ts";
import type { Clock } from "../../clients/control/clock.ts";
import { fillsSource } from "../../rules/upload/emptying.ts";

/** A source that loses no file for this long is not in the middle of being emptied. */
export const restMs = 200;
/** A source that never stops losing files must not put its removals off for ever. */
export const maxWaitMs = 20_000;
/** Tools delete in the order of a listing, so its start shows an emptying, and a lone deletion needs no more. */
export const sampleSize = 100;
/** Deletions this close together share a complete listing. */
const bulkMs = 1000;
/** The catalog's revisions start again when NATS loses its data. */
const keepMs = 60_000;

type Listed = Map<string, string>;

/** Lists again until no more files go. */
export async function listAtRest(first: Listed, list: () => Promise<Listed>, clock: Clock): Promise<Listed> {
  const deadline = clock.monotonic() + maxWaitMs;
  let listed = first;
  for (let isShrinking = true; isShrinking && listed.size > 0 && clock.monotonic() < deadline; ) {
    await clock.sleep(restMs);
    const next = await list();
    isShrinking = [...listed.keys()].some((path) => !next.has(path));
    listed = next;
  }
  return listed;
}

interface Missing {
  path: string;
  /** Of its entry. */
  revision: number;
}

/** Finds out whether a deletion has left any file in a source. The files of a bulk deletion share its listings. */
export class Remains {
  readonly #bucket: Bucket;
  readonly #clock: Clock;
  #surveying: Promise<boolean> | undefined;
  #isBulk = false;
  #asked: { path: string; at: number } | undefined;
  /** The last complete listing that had files, and the catalog's revision before it. */
  #known: { listed: Listed; revision: number; at: number } | undefined;

  constructor(bucket: Bucket, clock: Clock) {
    this.#bucket = bucket;
    this.#clock = clock;
  }

  /** `newest` is the catalog's revision. */
  async areAnyLeft(file: Missing, newest: number): Promise<boolean> {
    const asked = this.#asked;
    const follows = asked && asked.path !== file.path && this.#clock.monotonic() - asked.at < bulkMs;
    if (this.#surveying) this.#isBulk ||= asked?.path !== file.path;
    else this.#isBulk = follows === true;
    this.#asked = { path: file.path, at: this.#clock.monotonic() };

    // A listing that is under way may have passed this file before it went.
    while (!this.#wentBeforeRest(file)) {
      if (!this.#surveying) {
        this.#surveying = this.#survey(newest).finally(() => {
          this.#surveying = undefined;
          this.#asked = { path: file.path, at: this.#clock.monotonic() };
        });
        return this.#surveying;
      }
      if (!(await this.#surveying)) return false;
    }
    return true;
  }

  #wentBeforeRest({ path, revision }: Missing): boolean {
    const known = this.#known;
    if (!known || this.#clock.monotonic() - known.at > keepMs) return false;
    return revision <= known.revision && !known.listed.has(path);
  }

  async #survey(revision: number): Promise<boolean> {
    let isComplete = false;
    const list = async () => {
      const limit = this.#isBulk ? Number.POSITIVE_INFINITY : sampleSize;
      let count = 0;
      const all = await this.#bucket.list((path) => fillsSource(path) && ++count >= limit);
      isComplete = count < limit;
      return new Map([...all].filter(([path]) => fillsSource(path)));
    };
    const listed = await listAtRest(await list(), list, this.#clock);
    this.#known = isComplete && listed.size > 0 ? { listed, revision, at: this.#clock.monotonic() } : undefined;
    return listed.size > 0;
  }
}
