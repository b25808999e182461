import { EventEmitter } from "node:events";
import type { RunnerPorts } from "../../../clients/control/controller.ts";
import { aborted } from "../../../clients/control/signals.ts";
import type { Log } from "../../../clients/logs/log.ts";
import { CatalogFeed } from "../../../clients/nats/catalog-feed.ts";
import type { Connection } from "../../../clients/nats/connection.ts";
import type { Keyring } from "../../../rules/catalog/keys.ts";
import { records } from "../../../schemas/nats/records.ts";
import { fileFilter } from "../../../schemas/nats/subjects.ts";
import type { Selector } from "../../../schemas/records/catalog.ts";
import type { Ports } from "../runtime/ports.ts";
import { CatalogMirror } from "./mirror.ts";

/** Feeds the catalog's mirror, from when NATS first answers. */
export async function followCatalog(
  ports: RunnerPorts & Pick<Ports, "nats"> & { catalog: CatalogFollower },
): Promise<void> {
  const connection = await Promise.race([ports.nats, aborted(ports.signal)]);
  if (connection) await ports.catalog.run(connection, ports);
}

/** A cluster's catalog client: it keeps a mirror of just the paths that it is told to follow. */
export class CatalogFollower extends EventEmitter<{ change: [] }> {
  readonly mirror: CatalogMirror;
  readonly #settingsKey: string;
  readonly #releaseKey: string;
  #selectors: readonly Selector[] = [];
  #feed: CatalogFeed | undefined;

  constructor(root: Keyring, cluster: string, log: Log) {
    super();
    this.mirror = new CatalogMirror(root, cluster, log);
    this.#settingsKey = records.clusterSettings.key({ cluster });
    this.#releaseKey = records.holdRelease.key({ cluster });
  }

  async run(connection: Connection, ports: RunnerPorts): Promise<void> {
    if (ports.signal.aborted) return;
    this.#feed = new CatalogFeed(connection, { onValue: this.receive, onRead: () => this.emit("change") });
    this.follow(this.#selectors);
    // A read that is under way must not keep the Lease from the next leader.
    await Promise.race([this.#feed.run(ports), aborted(ports.signal)]);
    this.#feed = undefined;
  }

  /** Revocations and indexes are read before what they may overrule. */
  follow(selectors: readonly Selector[]): void {
    this.#selectors = selectors;
    this.mirror.retain(selectors);
    this.#feed?.follow([
      records.keyList.key(),
      records.revocation.filter(),
      this.#settingsKey,
      this.#releaseKey,
      ...selectors.map(({ source }) => records.indexPart.filter(source)),
      ...selectors.map(fileFilter),
    ]);
  }

  /** Which selectors the mirror has in full at this moment. The answer does not change as more is read. */
  readSoFar(): (selector: Selector) => boolean {
    const filters = this.#feed?.readSoFar();
    return (selector) => filters?.has(fileFilter(selector)) ?? false;
  }

  get hasReadSettings(): boolean {
    return this.#feed?.readSoFar().has(this.#settingsKey) ?? false;
  }

  readonly receive = (key: string, bytes: Uint8Array): void => {
    if (!this.mirror.receive(key, bytes)) return;
    // Values that a new key signed may have come before the list that names it.
    if (key === records.keyList.key()) this.#feed?.rewind();
    this.emit("change");
  };
}
