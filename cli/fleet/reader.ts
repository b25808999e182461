import type { Connection } from "../../clients/nats/connection.ts";
import { ServerClock } from "../../clients/nats/server-clock.ts";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import type { ReadState } from "../../functions/runtime/records.ts";
import type { Signed } from "../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf, type TrustMaterial } from "../../rules/catalog/keys.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import type { FleetRecords } from "../../rules/status/records.ts";
import type { UseRecords } from "../../rules/use/observations.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { type RecordName, type RecordOf, type RecordType, records } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import type { StoredWorkloadSummary } from "../../schemas/records/workload-summary.ts";
import { KeyValueCache } from "./key-value-cache.ts";

const types: { [Name in RecordName]: RecordType<RecordOf<Name>> } = records;

/** What has been read under one key list. */
interface Copy<Names extends RecordName = RecordName> {
  trust: TrustMaterial & { stamp: string };
  caches: { [Name in Names]?: KeyValueCache<RecordOf<Name>> };
}

const valuesOf = <T>(signed: Signed<T>[]) => signed.map(({ value }) => value);

/** Reads the catalog and the pipeline's state, and believes only what verifies from the root key down. */
export class FleetReader {
  readonly connection: Connection;
  readonly config: PipelineConfig;
  readonly clock: ServerClock;
  readonly #root: Keyring;
  #copy: Copy | undefined;

  constructor(connection: Connection, config: PipelineConfig, root: Keyring) {
    this.connection = connection;
    this.config = config;
    this.clock = new ServerClock(connection);
    this.#root = root;
  }

  /** The pipeline's keys, and when the catalog was given them. */
  async keys(): Promise<Copy["trust"]> {
    const [config, root, key] = [this.config, this.#root, records.keyList.key()];
    const stored = await new StreamReader(this.connection, streams.catalog).last(subjects.catalogStore(key));
    const list = tryVerifyRecord(records.keyList, { key, bytes: stored?.data }, { root, keyring: new Map() });
    if (!stored) throw new HallpassError("unavailable", "The catalog is empty. Check that a worker is running.");
    if (!list)
      throw new HallpassError(
        "untrusted",
        `The catalog's keys are not signed by ${config.keys.root}. Check that file.`,
      );
    return { root, keyring: keyringOf(list.value), stamp: stored.stamp };
  }

  /** Without the files, which can take seconds to read. */
  async revocations(): Promise<Revocation[]> {
    return valuesOf(await new KeyValueCache(this.connection, records.revocation, await this.keys()).catchUp());
  }

  /** Whether each cluster's status has been read. That can take a minute in a very large fleet. */
  get hasEveryStatus(): boolean {
    return this.#copy?.caches.clusterStatus?.hasCaughtUp ?? false;
  }

  /** With `timeoutMs`, it leaves the clusters' statuses that it has not read by then for the next call. */
  async read(timeoutMs = Number.POSITIVE_INFINITY): Promise<FleetRecords> {
    const [config, copy] = [this.config, await this.#currentCopy()];
    // For keys that are deleted without trace, which a copy would not learn of.
    const afresh = <T>(type: RecordType<T>) => new KeyValueCache(this.connection, type, copy.trust).catchUp();
    const [
      entries,
      settings,
      index,
      revoked,
      kept,
      statuses,
      tracing,
      findings,
      exported,
      bakes,
      delays,
      sourceStatuses,
      archive,
      workers,
    ] = await Promise.all([
      this.#catchUp(copy, "entry"),
      this.#catchUp(copy, "clusterSettings"),
      this.#catchUp(copy, "indexPart"),
      this.#catchUp(copy, "revocation"),
      this.#catchUp(copy, "keptRevocation"),
      this.#catchUp(copy, "clusterStatus", performance.now() + timeoutMs),
      this.#catchUp(copy, "tracing"),
      this.#catchUp(copy, "findings"),
      this.#catchUp(copy, "exportedFile"),
      this.#catchUp(copy, "bake"),
      afresh(records.delayedFile),
      afresh(records.sourceStatus),
      afresh(records.eventsArchived),
      this.#workers(copy),
    ]);
    const hasSource = ({ value }: Signed<{ source: string }>) =>
      config.sources.some(({ name }) => name === value.source);
    const byCluster = new Map(config.clusters.map(({ name }): [string, ClusterStatus[]] => [name, []]));
    for (const { value } of statuses) byCluster.get(value.report.cluster)?.push(value);
    return {
      config,
      entries: entries.filter(hasSource),
      settings: settings.filter(({ value }) => byCluster.has(value.cluster)),
      indexes: index.filter(hasSource),
      revocations: revoked,
      kept: new Map(kept.map(({ value }) => [value.target, value.generation])),
      archive: archive[0]?.value,
      statuses: byCluster,
      tracing: new Map(tracing.map(({ value }) => [value.cluster, value])),
      findings: findings.filter(({ value }) => byCluster.has(value.cluster)),
      exported: new Map(exported.map(({ value }) => [records.exportedFile.key(value), value])),
      delays: valuesOf(delays.filter(hasSource)),
      sourceStatuses: valuesOf(sourceStatuses.filter(hasSource)),
      bakes: new Map(bakes.map(({ value }) => [fileId(value), value])),
      workers,
      since: Date.parse(copy.trust.stamp),
      // Where NATS's clock cannot be read, its stamps at least show how late it is.
      now: Math.max(this.clock.now(), workers?.storedAt ?? 0),
      aheadMs: this.clock.aheadMs,
    };
  }

  /** The files of the configured sources. */
  async entries(): Promise<Entry[]> {
    const entries = valuesOf(await this.#catchUp(await this.#currentCopy(), "entry"));
    return entries.filter(({ source }) => this.config.sources.some(({ name }) => name === source));
  }

  /** Every stored part of each configured cluster's workload summary. */
  async workloadSummaries(): Promise<StoredWorkloadSummary[]> {
    const parts = await this.#catchUp(await this.#currentCopy(), "census");
    const clusters = new Set(this.config.clusters.map(({ name }) => name));
    return valuesOf(parts).filter(({ cluster }) => clusters.has(cluster));
  }

  /** What was granted, and what has been seen of its use. */
  async readUse(): Promise<UseRecords> {
    const [{ clusters }, copy] = [this.config, await this.#currentCopy()];
    const [entries, workloadSummaries, nodes, histories] = await Promise.all([
      this.entries(),
      this.workloadSummaries(),
      this.#catchUp(copy, "nodeUse"),
      this.#catchUp(copy, "useHistory"),
    ]);
    return {
      clusters: clusters.map(({ name }) => name),
      entries,
      workloadSummaries,
      nodes: valuesOf(nodes),
      histories: valuesOf(histories),
      now: this.clock.now(),
    };
  }

  /** Reads single records of the pipeline's state, and gives each only if it verifies. */
  async stateReader(): Promise<ReadState> {
    const [trust] = await Promise.all([this.keys(), this.clock.sync()]);
    const state = new StreamReader(this.connection, streams.state);
    return async (type, id) => {
      const key = type.key(id);
      return tryVerifyRecord(type, { key, bytes: (await state.last(subjects.stateStore(key)))?.data }, trust)?.value;
    };
  }

  async #workers({ trust }: Copy): Promise<FleetRecords["workers"]> {
    const key = records.workerSettings.key();
    const stored = await new StreamReader(this.connection, streams.state).last(subjects.stateStore(key));
    const record = tryVerifyRecord(records.workerSettings, { key, bytes: stored?.data }, trust);
    return stored && record && { ...record.value, storedAt: Date.parse(stored.stamp) };
  }

  async #currentCopy(): Promise<Copy> {
    const [trust] = await Promise.all([this.keys(), this.clock.sync()]);
    // Another write of the key list means other keys, or a new stream.
    if (this.#copy?.trust.stamp !== trust.stamp) this.#copy = { trust, caches: {} };
    return this.#copy;
  }

  #catchUp<Name extends RecordName>({ trust, caches }: NoInfer<Copy<Name>>, name: Name, deadline?: number) {
    const cache = caches[name] ?? new KeyValueCache<RecordOf<Name>>(this.connection, types[name], trust);
    caches[name] = cache;
    return cache.catchUp(deadline);
  }
}
