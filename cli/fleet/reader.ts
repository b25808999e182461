import type { Connection } from "../../clients/nats/connection.ts";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import { type Signed, tryOpen } from "../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf } from "../../rules/catalog/keys.ts";
import type { FleetRecords } from "../../rules/status/records.ts";
import { idOfHistory } from "../../rules/use/history.ts";
import type { UseRecords } from "../../rules/use/observations.ts";
import { type RecordType, records } from "../../schemas/catalog.ts";
import { censusRecords, type StoredCensus } from "../../schemas/census.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { findingsRecord } from "../../schemas/findings.ts";
import type { PipelineConfig } from "../../schemas/pipeline-config.ts";
import { type Revocation, revocationRecord } from "../../schemas/revocation.ts";
import { type ClusterStatus, stateRecords } from "../../schemas/state.ts";
import { catalogKeys, stateKeys, streams, subjects } from "../../schemas/subjects.ts";
import { tracingRecords } from "../../schemas/tracing-status.ts";
import { useRecords } from "../../schemas/use.ts";
import { Replica } from "./replica.ts";

/** Reads the catalog and the pipeline's state, and believes only what verifies from the root key down. */
export class FleetReader {
  readonly connection: Connection;
  readonly #config: PipelineConfig;
  readonly #root: Keyring;
  readonly #catalog: StreamReader;
  #copy: ReturnType<FleetReader["newCopy"]> | undefined;

  constructor(connection: Connection, config: PipelineConfig, root: Keyring) {
    this.connection = connection;
    this.#config = config;
    this.#root = root;
    this.#catalog = new StreamReader(connection, streams.catalog);
  }

  /** The pipeline's keys, and when the catalog was given them. */
  async keys(): Promise<{ keyring: Keyring; stamp: string }> {
    const config = this.#config;
    const stored = await this.#catalog.last(subjects.catalogStore(catalogKeys.keyList));
    const list = tryOpen(records.keyList, stored?.data, this.#root);
    if (!stored) throw new HallpassError("unavailable", "The catalog is empty. Check that a worker is running.");
    if (!list)
      throw new HallpassError(
        "untrusted",
        `The catalog's keys are not signed by ${config.keys.root}. Check that file.`,
      );
    return { keyring: keyringOf(list.value), stamp: stored.stamp };
  }

  /** Without the files, which can take seconds to read. */
  async revocations(): Promise<Revocation[]> {
    const { keyring, stamp } = await this.keys();
    const signed = await this.newCopy(stamp).revocations.catchUp(keyring, ({ target }) =>
      catalogKeys.revocation(target),
    );
    return signed.map(({ value }) => value);
  }

  /** Whether each cluster's status has been read. That can take a minute in a very large fleet. */
  get hasEveryStatus(): boolean {
    return this.#copy?.statuses.hasCaughtUp ?? false;
  }

  /** With `patienceMs`, it leaves the clusters' statuses that it has not read by then for the next call. */
  async read(patienceMs = Number.POSITIVE_INFINITY): Promise<FleetRecords> {
    const [config, { keyring, stamp, copy }] = [this.#config, await this.#currentCopy()];
    const [entries, settings, indexes, revocations, kept, [archive], statuses, delays, [workers]] = await Promise.all([
      copy.entries.catchUp(keyring, catalogKeys.file),
      copy.settings.catchUp(keyring, ({ cluster }) => catalogKeys.cluster(cluster)),
      copy.indexes.catchUp(keyring, ({ source, part }) => catalogKeys.indexPart(source, part)),
      copy.revocations.catchUp(keyring, ({ target }) => catalogKeys.revocation(target)),
      copy.kept.catchUp(keyring, ({ target }) => stateKeys.kept(target)),
      this.#afresh(stateKeys.archive, stateRecords.archiveProgress).catchUp(keyring, () => stateKeys.archive),
      copy.statuses.catchUp(
        keyring,
        ({ report }) => stateKeys.cluster(report.cluster, report.shard),
        performance.now() + patienceMs,
      ),
      this.#afresh("delays.>", stateRecords.delayedFile).catchUp(keyring, stateKeys.delayed),
      this.#afresh(stateKeys.workerSettings, stateRecords.workerSettings).catchUp(
        keyring,
        () => stateKeys.workerSettings,
      ),
      copy.tracing.catchUp(keyring, ({ cluster }) => stateKeys.tracing(cluster)),
      copy.findings.catchUp(keyring, ({ cluster }) => stateKeys.findings(cluster)),
      copy.exported.catchUp(keyring, (record) => stateKeys.exported(record.export, record)),
    ]);
    const hasSource = ({ value }: Signed<{ source: string }>) =>
      config.sources.some(({ name }) => name === value.source);
    const byCluster = new Map(config.clusters.map(({ name }): [string, ClusterStatus[]] => [name, []]));
    for (const { value } of statuses) byCluster.get(value.report.cluster)?.push(value);
    return {
      config,
      entries: entries.filter(hasSource),
      settings: settings.filter(({ value }) => byCluster.has(value.cluster)),
      indexes: indexes.filter(hasSource),
      revocations,
      kept: new Map(kept.map(({ value }) => [value.target, value.generation])),
      archive: archive?.value,
      statuses: byCluster,
      tracing: new Map([...copy.tracing.values.values()].map(({ value }) => [value.cluster, value])),
      findings: [...copy.findings.values.values()].filter(({ value }) => byCluster.has(value.cluster)),
      exported: new Map([...copy.exported.values].map(([key, { value }]) => [key, value])),
      delays: delays.filter(hasSource).map(({ value }) => value),
      workers: workers?.value,
      since: Date.parse(stamp),
      now: Date.now(),
    };
  }

  /** Every stored part of each configured cluster's census. */
  async censuses(): Promise<StoredCensus[]> {
    const { keyring, copy } = await this.#currentCopy();
    const parts = await copy.censuses.catchUp(keyring, ({ cluster, part }) => stateKeys.census(cluster, part));
    const clusters = new Set(this.#config.clusters.map(({ name }) => name));
    return parts.map(({ value }) => value).filter(({ cluster }) => clusters.has(cluster));
  }

  /** What was granted, and what has been seen of its use. */
  async readUse(): Promise<UseRecords> {
    const [{ clusters, sources }, { keyring, copy }] = [this.#config, await this.#currentCopy()];
    const [entries, censuses, nodes, histories] = await Promise.all([
      copy.entries.catchUp(keyring, catalogKeys.file),
      this.censuses(),
      copy.nodeUses.catchUp(keyring, ({ cluster, node }) => stateKeys.nodeUse(cluster, node)),
      copy.histories.catchUp(keyring, (it) => stateKeys.useHistory(it.cluster, idOfHistory(it))),
    ]);
    const valuesOf = <T>(records: Signed<T>[]) => records.map(({ value }) => value);
    return {
      clusters: clusters.map(({ name }) => name),
      entries: valuesOf(entries).filter(({ source }) => sources.some(({ name }) => name === source)),
      censuses,
      nodes: valuesOf(nodes),
      histories: valuesOf(histories),
      now: Date.now(),
    };
  }

  async #currentCopy() {
    const { keyring, stamp } = await this.keys();
    // Another write of the key list means other keys, or a new stream.
    if (this.#copy?.epoch !== stamp) this.#copy = this.newCopy(stamp);
    return { keyring, stamp, copy: this.#copy };
  }

  /** For keys that are deleted without trace, which a copy would not learn of. */
  #afresh<T>(filter: string, type: RecordType<T>): Replica<T> {
    return new Replica(new StreamReader(this.connection, streams.state), subjects.stateStore(filter), type);
  }

  private newCopy(epoch: string) {
    const state = new StreamReader(this.connection, streams.state);
    return {
      epoch,
      entries: new Replica(this.#catalog, subjects.catalogStore("files.>"), records.entry),
      settings: new Replica(this.#catalog, subjects.catalogStore("clusters.>"), records.clusterSettings),
      indexes: new Replica(this.#catalog, subjects.catalogStore("index.>"), records.indexPart),
      revocations: new Replica(this.#catalog, subjects.catalogStore(catalogKeys.revocations), revocationRecord),
      kept: new Replica(state, subjects.stateStore("kept.*"), stateRecords.keptRevocation),
      statuses: new Replica(state, subjects.stateStore("clusters.>"), stateRecords.clusterStatus),
      tracing: new Replica(state, subjects.stateStore(stateKeys.tracing("*")), tracingRecords.cluster),
      findings: new Replica(state, subjects.stateStore(stateKeys.findings("*")), findingsRecord),
      censuses: new Replica(state, subjects.stateStore(stateKeys.census("*", "*")), censusRecords.stored),
      nodeUses: new Replica(state, subjects.stateStore(stateKeys.use("*", "nodes")), useRecords.node),
      histories: new Replica(state, subjects.stateStore(stateKeys.use("*", "history")), useRecords.history),
      exported: new Replica(state, subjects.stateStore("exports.>"), stateRecords.exportedFile),
    };
  }
}
