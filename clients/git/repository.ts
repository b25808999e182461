import { setMaxListeners } from "node:events";
import type { GitSettings } from "../../schemas/config/git.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Clock } from "../control/clock.ts";
import { Clone, CloneTooLarge } from "./clone.ts";
import { isNetworkFailure } from "./network-failure.ts";
import { resolveRef } from "./refs.ts";
import type { GitOptions } from "./run.ts";

export interface Tip {
  clone: Clone;
  /** A commit, or an annotated tag. */
  id: string;
}

/** Keeps a clone that has what a ref names. Its calls must not overlap. */
export class Repository {
  readonly #settings: GitSettings;
  readonly #maxBytes: number | undefined;
  readonly #closing = new AbortController();
  readonly #options: GitOptions;
  #tip: Tip | undefined;
  /** It would be as large the next time, so it is not downloaded again. */
  #tooLarge: { id: string; error: CloneTooLarge } | undefined;

  constructor(settings: GitSettings, clock: Clock, maxBytes?: number) {
    this.#settings = settings;
    this.#maxBytes = maxBytes;
    this.#options = { clock, timeoutMs: settings.timeout, signal: this.#closing.signal };
    setMaxListeners(0, this.#closing.signal);
  }

  /** Asks the server, and fetches if the ref has moved. It returns the same object until something changes. */
  async update(): Promise<Tip> {
    const id = await resolveRef(this.#settings, this.#options);
    if (this.#tooLarge?.id === id) throw this.#tooLarge.error;
    const old = this.#tip;
    if (old?.id === id && !old.clone.isSuspect) return old;
    const isUpdated = old && !old.clone.isSuspect && (await this.#fetchInto(old.clone, id));
    this.#tip = { id, clone: isUpdated ? old.clone : await this.#cloneAfresh(id) };
    if (!isUpdated) await old?.clone.remove();
    return this.#tip;
  }

  async close(): Promise<void> {
    this.#closing.abort(new HallpassError("unavailable", "the worker is stopping"));
    await this.#tip?.clone.remove();
  }

  /** False if the failure may be the clone's own: a stale lock, damage, or the bulk of commits that were forced away. */
  async #fetchInto(clone: Clone, id: string): Promise<boolean> {
    try {
      await clone.fetch(this.#settings, id, this.#maxBytes);
      return true;
    } catch (error) {
      if (isNetworkFailure(error)) throw error;
      return false;
    }
  }

  async #cloneAfresh(id: string): Promise<Clone> {
    const clone = await Clone.create(id, this.#options);
    try {
      await clone.fetch(this.#settings, id, this.#maxBytes);
      return clone;
    } catch (error) {
      if (error instanceof CloneTooLarge) this.#tooLarge = { id, error };
      await clone.remove();
      throw error;
    }
  }
}
