import { whileLeading } from "../../../clients/kubernetes/election.ts";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { aborted } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { modeByOwner } from "../../../rules/admission/enforcement.ts";
import {
  catalogUnread,
  type FileReport,
  isFaulty,
  type Progress,
  reportFiles,
} from "../../../rules/sync/file-reports.ts";
import { holdingsOf } from "../../../rules/sync/holdings.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import { type PlannedFile, planSync, type SyncPlan } from "../../../rules/sync/plan.ts";
import { unique } from "../../../rules/text/order.ts";
import { printable } from "../../../rules/text/printable.ts";
import type { SyncSettings } from "../../../schemas/agent-config.ts";
import { leaderLeases } from "../../../schemas/cluster-state.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { FileState } from "../../../schemas/reports.ts";
import type { Revocation } from "../../../schemas/revocation.ts";
import type { LiveSynchronizer } from "../../../schemas/synchronizer.ts";
import { type AgentContext, electionFor } from "../context.ts";
import { CensusReporter } from "../reports/census.ts";
import { StatusReporter } from "../reports/status.ts";
import { compileOnce } from "../state/compile-cache.ts";
import { imagesIn, withdrawalsIn } from "../state/installed.ts";
import { reflectSecrets, type StateSecret, secretNames } from "../state/secrets.ts";
import { type StoredCatalog, StoredCatalogReader } from "../state/stored-catalog.ts";
import { reflectSynchronizers, synchronizersIn } from "../state/synchronizers.ts";
import { CatalogFollower } from "./follower.ts";
import { addSyncGauges, type SyncState } from "./gauges.ts";
import { Replicas } from "./replicas.ts";
import { RevokedAllowlists } from "./revoked-allowlists.ts";
import { Statuses } from "./statuses.ts";
import { hasTags, secretWrites, storeTrust } from "./store.ts";
import { TagLearner } from "./tag-learner.ts";
import { Unobserved } from "./unobserved.ts";
import { Usage } from "./usage.ts";
import { Views } from "./views.ts";
import { Writes } from "./writes.ts";

/** Installs what the synchronizers name, whenever this replica is the elected one, until the signal aborts. */
export function runSync(settings: SyncSettings, context: AgentContext): Promise<void> {
  let sync: Sync | undefined;
  addSyncGauges(context.probes.metrics, () => sync?.state);
  return whileLeading(electionFor(leaderLeases.sync, context), async (signal) => {
    sync = new Sync(settings, { ...context, signal });
    await sync.run();
    sync = undefined;
  });
}

/** Any change starts a pass, which works out the whole of what should be and writes what differs. */
class Sync {
  readonly #settings: SyncSettings;
  readonly #context: AgentContext;
  readonly #passes: Rerunner;
  readonly #catalog: CatalogFollower;
  readonly #reader: StoredCatalogReader;
  readonly #secrets: Reflector<StateSecret>;
  readonly #synchronizers: Reflector<LiveSynchronizer | undefined>;
  readonly #views: Views;
  readonly #replicas: Replicas;
  readonly #statuses: Statuses;
  readonly #reporter: StatusReporter | undefined;
  readonly #census: CensusReporter | undefined;
  readonly #usage: Usage;
  readonly #revoked: RevokedAllowlists;
  readonly #tags: TagLearner;
  readonly #unobserved: Unobserved | undefined;
  #files: FileState[] = [];
  #faultyFiles = 0;
  #revocations: Revocation[] = [];

  constructor(settings: SyncSettings, context: AgentContext) {
    const { config, root, log, signal } = context;
    const onError = (error: unknown) => log.warn({ error: messageOf(error) }, "a sync failed, and will be tried again");
    this.#settings = settings;
    this.#context = context;
    this.#passes = new Rerunner(() => this.#pass(), onError, signal);

    const onChange = this.#passes.request;
    this.#catalog = new CatalogFollower({ cluster: config.cluster, root, log, onChange });
    this.#reader = new StoredCatalogReader(root, config.cluster);
    this.#secrets = reflectSecrets(context, onChange);
    this.#synchronizers = reflectSynchronizers(context, onChange);
    this.#views = new Views(context, onChange);
    this.#replicas = new Replicas(context, onChange);
    const modeOf = modeByOwner(config.enforcement, () => context.enforced.current ?? []);
    this.#usage = new Usage(context.pods, (namespace, owner) => modeOf(namespace, owner) === "enforce");
    this.#revoked = new RevokedAllowlists(context, onChange);
    this.#unobserved = config.gateway && new Unobserved(config.gateway.scope, context);
    this.#tags = new TagLearner(context.pods, config.namespace, () => this.#usage.allowlists, log);
    this.#statuses = new Statuses(this.#synchronizers);
    this.#reporter = context.send && new StatusReporter(context.send, context);
    this.#census = context.send && new CensusReporter(context.send, context);
  }

  get state(): SyncState {
    return {
      files: this.#files,
      faultyFiles: this.#faultyFiles,
      revocations: this.#revocations,
      ignored: this.#catalog.mirror.ignored,
      usage: this.#usage,
    };
  }

  get #reflectors() {
    return [this.#secrets, this.#synchronizers, this.#views.objects, this.#replicas.leases, this.#revoked.secrets];
  }

  async run(): Promise<void> {
    const { log, pods, signal } = this.#context;
    log.info("sync has started");
    // A pod may come and go between two passes.
    const onPodChange = (key: string | undefined) => {
      if (this.#tags.observe(key)) this.#passes.request();
    };
    pods.on("change", onPodChange);
    await Promise.all([
      this.#followCatalog(),
      this.#unobserved?.namespaces.run(signal),
      ...this.#reflectors.map((reflector) => reflector.run(signal)),
    ]).finally(() => pods.off("change", onPodChange));
    await this.#passes.idle();
  }

  async #followCatalog(): Promise<void> {
    const { nats, signal } = this.#context;
    const connection = await Promise.race([nats, aborted(signal)]);
    if (!connection) return;
    const resend = () => {
      this.#reporter?.resend();
      this.#census?.resend();
    };
    connection.on("reconnect", resend);
    await this.#catalog.run(connection, signal);
    connection.off("reconnect", resend);
  }

  async #pass(): Promise<void> {
    // Until all is listed, a synchronizer that we have not seen would look deleted.
    if (this.#reflectors.some(({ version }) => version === undefined)) return;

    await storeTrust(this.#secrets, this.#catalog, this.#readStored(), this.#tags);
    const stored = this.#readStored();
    const writes = new Writes(this.#context.signal);
    // A revoked allowlist is kept before the plan can replace or delete its file.
    await writes.make(this.#revoked.writes(this.#usage.revoked, stored));
    const synchronizers = synchronizersIn(this.#synchronizers.items);
    const hasRead = this.#catalog.readSoFar();
    const plan = this.#plan(stored, synchronizers, hasRead);
    if (plan) await this.#install(plan, stored, writes);

    const progress = { hasRead, pending: (file: PlannedFile) => this.#pending(file, writes) };
    const reports = new Map(synchronizers.map((it) => [it, this.#report(it, plan, progress)]));
    this.#tellPipeline(plan, stored, progress);
    if (plan?.selectors.every(hasRead)) this.#updateCensus();
    await writes.make(this.#statuses.writes(reports, this.#replicas.longestLeaseMs, Date.now()));
    await this.#replicas.clearAbandoned();

    writes.throwIfNotable();
    // Time alone ends a grace period or a Lease.
    const { resync } = this.#context.config.intervals;
    this.#passes.requestIn(this.#statuses.isWaiting || writes.failures.size > 0 ? Math.min(500, resync) : resync);
  }

  /** Reads the Secrets, and brings the usage up to date with them. */
  #readStored(): StoredCatalog {
    const stored = this.#reader.read(this.#secrets.items);
    this.#usage.update(stored, this.#revoked.kept);
    return stored;
  }

  /** Without signed settings there is no plan, and nothing is touched. */
  #plan(stored: StoredCatalog, synchronizers: LiveSynchronizer[], hasRead: Progress["hasRead"]): SyncPlan | undefined {
    const { settings, files } = stored;
    const { mirror } = this.#catalog;
    return (
      settings &&
      planSync({
        settings: settings.value,
        synchronizers,
        stored: files,
        heard: mirror.entries,
        hasRead,
        indexOf: (source) => mirror.indexOf(source),
        compile: compileOnce,
        revoked: withdrawalsIn(stored).allowlists,
        neededAmong: this.#usage.neededAmong,
        replaceableAmong: this.#usage.replaceableAmong,
        removalGraceMs: this.#settings.removalGrace,
        now: Date.now(),
      })
    );
  }

  /** Secrets are written before others are deleted, so that an allowlist which moves to another file has no gap. */
  async #install(plan: SyncPlan, stored: StoredCatalog, writes: Writes): Promise<void> {
    this.#catalog.follow(plan.selectors);
    const { puts, deletes } = secretWrites(this.#secrets, plan, stored);
    await writes.make(puts);
    await writes.make(deletes);
    await writes.make(this.#views.writes(plan, withdrawalsIn(stored).allowlists));
    if (puts.length + deletes.length === 0) return;
    this.#context.log.info(
      { files: puts.slice(0, 20).map(({ subject }) => subject), dropped: deletes.length },
      "stored files",
    );
  }

  #pending({ notes, entry }: PlannedFile, { failures }: Writes): string | undefined {
    const failure = failures.get(fileId(notes));
    if (failure) return `the API server did not store it: ${printable(failure, 500)}`;
    const name = secretNames.file(notes);
    const version = this.#secrets.items.get(name)?.version;
    if (version === undefined) return "its Secret was deleted, and is being written again.";
    return entry?.value.content ? this.#replicas.obstacle(name, version) : undefined;
  }

  #report({ metadata, spec }: LiveSynchronizer, plan: SyncPlan | undefined, progress: Progress): FileReport[] {
    if (plan) return reportFiles(plan.requests.get(metadata.uid) ?? [], plan.files.values(), progress);
    const lastError = this.#whyUnplanned;
    return unique(spec.allowlistPaths).map((filePath) => ({ filePath, phase: "Failed", lastError, waiting: true }));
  }

  #tellPipeline(plan: SyncPlan | undefined, stored: StoredCatalog, progress: Progress): void {
    const { settings } = stored;
    const signed = [...stored.revocations.values()];
    this.#revocations = signed.map(({ value }) => value);
    const revocations = this.#revocations.filter((it) => this.#isObeyed(it)).map((it) => this.#usage.report(it));
    if (plan && settings) {
      const keyIds = [settings, ...signed].map(({ keyId }) => keyId);
      const holdings = { ...holdingsOf(plan, keyIds, progress), revocations, unobserved: this.#unobserved?.report };
      this.#files = holdings.files;
      this.#faultyFiles = [...plan.files.values()].filter(isFaulty).length;
      this.#reporter?.update(
        holdings,
        revocations.length === signed.length && !holdings.files.some(({ phase }) => phase === "Pending"),
      );
    } else
      this.#reporter?.update({ follows: [], files: [], revocations, signers: [], problem: this.#whyUnplanned }, false);
  }

  /** It reads the Secrets again, since what this pass has stored may have admitted a pod already. */
  #updateCensus(): void {
    if (!this.#census) return;
    const stored = this.#readStored();
    const isSettled = !this.#files.some(({ phase }) => phase === "Pending");
    this.#census.update(this.#usage.allowlists, () => imagesIn(stored.files), isSettled);
  }

  #isObeyed({ target }: Revocation): boolean {
    const name = secretNames.revocation(target);
    const secret = this.#secrets.items.get(name);
    if (!secret || !hasTags(secret.value, this.#tags.learnedFor(target))) return false;
    return this.#replicas.obstacle(name, secret.version) === undefined;
  }

  get #whyUnplanned(): string {
    return this.#catalog.hasReadSettings
      ? `the catalog has no trusted settings for the cluster ${this.#context.config.cluster}. ` +
          "Check that the pipeline's configuration lists it, and that both have the same root key."
      : catalogUnread;
  }
}
