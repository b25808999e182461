import { EventEmitter } from "node:events";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { type Installed, installedFrom } from "./installed.ts";
import { reflectSecrets, type StateSecret } from "./secrets.ts";
import { StoredCatalogReader } from "./stored-catalog.ts";

type Context = Pick<AgentContext, "api" | "config" | "root" | "log" | "signal">;

/** Keeps the allowlists as the verified Secrets have them, for all the roles of one process that decide from them. */
export class InstalledWatch extends EventEmitter<{ load: [installed: Installed, version: string] }> {
  /** There is none until the Secrets have been listed. */
  current: Installed | undefined;
  readonly #context: Context;
  readonly #reader: StoredCatalogReader;
  readonly #secrets: Reflector<StateSecret>;

  constructor(context: Context) {
    super();
    const { config, root, log, signal } = context;
    this.#context = context;
    this.#reader = new StoredCatalogReader(root, config.cluster);
    const onError = (error: unknown) => log.error({ error: messageOf(error) }, "cannot load allowlists");
    this.#secrets = reflectSecrets(context, new Rerunner(() => this.#load(), onError, signal).request);
  }

  get isFollowing(): boolean {
    return this.#secrets.isFollowing;
  }

  run(): Promise<void> {
    return this.#secrets.run(this.#context.signal);
  }

  #load(): void {
    const { log } = this.#context;
    this.current = installedFrom(this.#reader.read(this.#secrets.items));
    const { allowlists, rejected } = this.current;
    if (rejected.length > 0)
      log.warn({ secrets: rejected.slice(0, 20) }, "ignored entries that are unverified, outdated or unapproved");
    log.debug({ allowlists: allowlists.size }, "loaded allowlists");
    this.emit("load", this.current, this.#secrets.version ?? "0");
  }
}
