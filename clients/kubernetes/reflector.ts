import { EventEmitter } from "node:events";
import type { Clock } from "../control/clock.ts";
import { retry, warnOnce } from "../control/retry.ts";
import type { Log } from "../logs/log.ts";
import { hasStatus, type KubeApi, type Scope } from "./api.ts";
import { type Draft, isAtLeast, type LiveObject } from "./resources.ts";

export interface Reflected<T> {
  version: string;
  value: T;
}

export interface WatchPorts {
  api: Pick<KubeApi, "list" | "watch" | "get" | "put" | "delete">;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
}

/**
 * An up-to-date copy of some objects, by name, or across namespaces by `NAMESPACE/NAME`. It watches from when it is made
 * until the signal aborts. A write made through it shows at once. After a change with no key, anything may have changed.
 */
export class Reflector<T> extends EventEmitter<{ change: [key?: string] }> {
  readonly #api: WatchPorts["api"];
  readonly #scope: Scope;
  readonly #read: (object: LiveObject) => T;
  #items = new Map<string, Reflected<T>>();
  #version: string | undefined;
  #isWatching = false;

  /** `read` gives what to keep of each object. */
  constructor(ports: WatchPorts, scope: Scope, read: (object: LiveObject) => T) {
    super();
    this.#api = ports.api;
    this.#scope = scope;
    this.#read = read;
    void this.#run(ports);
  }

  get items(): ReadonlyMap<string, Reflected<T>> {
    return this.#items;
  }

  get(key: string): T | undefined {
    return this.#items.get(key)?.value;
  }

  values(): T[] {
    return Array.from(this.#items.values(), ({ value }) => value);
  }

  /** Every change up to this resource version is in `items`. */
  get version(): string {
    return this.#version ?? "0";
  }

  /** Whether it has ever listed. */
  get hasSynced(): boolean {
    return this.#version !== undefined;
  }

  /** Whether it has listed, and its watch has not failed since. */
  get isWatching(): boolean {
    return this.#isWatching;
  }

  /** Returns the version that was written. */
  async put(draft: Draft, subresource?: "status"): Promise<string> {
    const [api, { resource }, { name }] = [this.#api, this.#scope, draft.metadata];
    const known = this.#items.get(name)?.version;
    const written = await api.put(resource, draft, known, subresource).catch(async (error: unknown) => {
      // The name is taken by an object that our selector does not show.
      const hidden = known === undefined && hasStatus(error, 409) ? await api.get(resource, name) : undefined;
      if (!hidden) throw error;
      return api.put(resource, draft, hidden.metadata.resourceVersion);
    });
    // If the watch has passed this write, it may also have seen the object go.
    if (!isAtLeast(this.version, written.metadata.resourceVersion)) this.#absorb(written);
    return written.metadata.resourceVersion;
  }

  /** Deletes an object only if it is still at `version`. */
  async delete(name: string, version: string): Promise<void> {
    await this.#api.delete(this.#scope.resource, name, version);
    this.#forget(name, version);
  }

  async #run({ clock, log, signal }: WatchPorts): Promise<void> {
    while (!signal.aborted) {
      const warn = warnOnce(log, "cannot watch, and will try again", { resource: this.#scope.resource.plural });
      const onFailure = (error: unknown) => hasStatus(error, 410) || warn(error);
      const options = { clock, signal, minDelayMs: 200, onFailure };
      await retry(() => this.#listAndWatch(clock, signal), options).catch(() => undefined);
    }
  }

  async #listAndWatch(clock: Clock, signal: AbortSignal): Promise<void> {
    let startedAt: number;
    try {
      if (!this.#isWatching) await this.#list(signal);
      startedAt = clock.monotonic();
      await this.#watch(signal);
    } catch (error) {
      // A restored etcd can also be behind us, so any failure starts again from a listing.
      this.#isWatching = false;
      throw error;
    }
    // A proxy that ends each watch at once must not be asked again at once.
    if (clock.monotonic() - startedAt < 1000) throw new Error("the watch ended as soon as it began");
  }

  async #list(signal: AbortSignal): Promise<void> {
    const items = new Map<string, Reflected<T>>();
    const keep = (object: LiveObject) => {
      const [key, version] = [this.#keyOf(object), object.metadata.resourceVersion];
      const known = this.#items.get(key);
      items.set(key, known?.version === version ? known : { version, value: this.#read(object) });
    };
    this.#version = await this.#api.list(this.#scope, keep, signal);
    this.#items = items;
    this.#isWatching = true;
    this.emit("change");
  }

  async #watch(signal: AbortSignal): Promise<void> {
    for await (const { type, object } of this.#api.watch(this.#scope, this.version, signal)) {
      this.#version = object.metadata.resourceVersion;
      if (type === "DELETED") this.#forget(this.#keyOf(object), this.#version);
      else if (type !== "BOOKMARK") this.#absorb(object);
    }
  }

  #keyOf({ metadata: { namespace, name } }: LiveObject): string {
    return namespace && !this.#scope.resource.namespace ? `${namespace}/${name}` : name;
  }

  #absorb(object: LiveObject): void {
    const [key, { resourceVersion }] = [this.#keyOf(object), object.metadata];
    if (isAtLeast(this.#items.get(key)?.version ?? "0", resourceVersion)) return;
    this.#items.set(key, { version: resourceVersion, value: this.#read(object) });
    this.emit("change", key);
  }

  /** A namesake that was made after `version` stays. */
  #forget(key: string, version: string): void {
    if (isAtLeast(version, this.#items.get(key)?.version ?? "0") && this.#items.delete(key)) this.emit("change", key);
  }
}
