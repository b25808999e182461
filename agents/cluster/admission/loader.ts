import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { type Installed, installedFrom } from "../state/installed.ts";
import { reflectSecrets, type StateSecret } from "../state/secrets.ts";
import { StoredCatalogReader } from "../state/stored-catalog.ts";
import { Heartbeat } from "./heartbeat.ts";

/** Keeps a replica's allowlists as the verified Secrets have them, and tells the sync role how far it has got. */
export class Loader {
  /** There is none until the Secrets have been listed. */
  installed: Installed | undefined;
  readonly heartbeat: Heartbeat;
  readonly #context: AgentContext;
  readonly #reader: StoredCatalogReader;
  readonly #secrets: Reflector<StateSecret>;

  constructor(replica: string, context: AgentContext) {
    const { config, root, log, probes, signal } = context;
    this.#context = context;
    this.#reader = new StoredCatalogReader(root, config.cluster);
    this.heartbeat = new Heartbeat(replica, context);
    const onError = (error: unknown) => log.error({ error: messageOf(error) }, "cannot load allowlists");
    this.#secrets = reflectSecrets(context, new Rerunner(() => this.#load(), onError, signal).request);

    probes.metrics.gauge("admission_allowlists", "Allowlists in force.", () => this.installed?.allowlists.size ?? 0);
    probes.metrics.gauge(
      "admission_rejected_entries",
      "Stored entries that are not obeyed.",
      () => this.installed?.rejected.length ?? 0,
    );
  }

  /**
   * The Lease is first written by the first load. After that, trouble with Leases alone must not take every replica out of
   * service, but one that has lost its watch as well may be missing a removal.
   */
  get isReady(): boolean {
    return this.heartbeat.isHeld || (this.heartbeat.wasEverHeld && this.#secrets.isFollowing);
  }

  async run(): Promise<void> {
    await this.#secrets.run(this.#context.signal);
  }

  #load(): void {
    const { log } = this.#context;
    this.installed = installedFrom(this.#reader.read(this.#secrets.items));
    const { allowlists, rejected } = this.installed;
    if (rejected.length > 0)
      log.warn({ secrets: rejected.slice(0, 20) }, "ignored entries that are unverified, outdated or unapproved");
    log.debug({ allowlists: allowlists.size }, "loaded allowlists");
    this.heartbeat.report(this.#secrets.version ?? "0", rejected);
  }
}
