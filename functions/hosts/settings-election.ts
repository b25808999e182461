import type { Clock } from "../../clients/control/clock.ts";
import { runController } from "../../clients/control/controller.ts";
import { within } from "../../clients/control/signals.ts";
import { settingsFor } from "../../rules/catalog/cluster-settings.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { canonicalJson } from "../../schemas/canonical-json.ts";
import { records } from "../../schemas/nats/records.ts";
import { type WorkerSettings, workerSettingsMs } from "../../schemas/records/state.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";

const schedule = { name: "settings-election", resyncMs: 1000, minDelayMs: 1000, maxDelayMs: 1000 };
const renewEveryMs = workerSettingsMs / 6;

/**
 * Two workers with different settings would undo each other's entries, and a withdrawn file would keep coming back. So
 * the settings that were loaded last prevail, and a worker with others stands by for as long as those are in use.
 */
export class SettingsElection {
  readonly #clients: Clients;
  readonly #clock: Clock;
  readonly #own: ReturnType<typeof settingsOf>;
  readonly #fault: () => string | undefined;
  readonly #prepare: () => Promise<void>;

  /** `prepare` makes the streams. `fault` tells why a newer configuration was not taken up. */
  constructor(clients: Clients, clock: Clock, prepare: () => Promise<void>, fault: () => string | undefined) {
    this.#clients = clients;
    this.#clock = clock;
    this.#own = settingsOf(clients);
    this.#fault = fault;
    this.#prepare = prepare;
  }

  /** Runs `work` whenever this worker's settings prevail, with a signal that aborts when they no longer do. */
  async run(work: (signal: AbortSignal) => Promise<unknown>, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      await this.#until(true, stop);
      const term = within(stop);
      await Promise.all([work(term.signal), this.#until(false, stop).then(() => term.abort())]);
      if (!stop.aborted)
        this.#clients.log.error("another worker has newer settings, so this one stands by. Give it the same");
    }
  }

  async #until(wanted: boolean, signal: AbortSignal): Promise<void> {
    const waiting = within(signal);
    let isPrepared = !wanted;
    const reconcile = async () => {
      const wasPrepared = isPrepared;
      // A failure may mean that NATS has lost the streams.
      isPrepared = false;
      if (!wasPrepared) await this.#prepare();
      if ((await this.#prevails()) === wanted) waiting.abort();
      isPrepared = true;
    };
    await runController(
      { ...schedule, warning: "cannot use JetStream, and will try again", reconcile },
      { clock: this.#clock, log: this.#clients.log, signal: waiting.signal },
    );
  }

  /** Nothing, if another worker wrote at the same moment. */
  async #prevails(): Promise<boolean | undefined> {
    const [clients, own, now] = [this.#clients, this.#own, this.#clients.now()];
    const { value: stored, write } = await readRecord(records.workerSettings, undefined, clients);
    const isOurs = stored?.hash === own.hash;
    if (stored && !isOurs && stored.loadedAt > own.loadedAt && now < records.workerSettings.expiresAt(stored))
      return false;
    const fault = this.#fault();
    if (isOurs && now < stored.seenAt + renewEveryMs && (stored.fault || !fault)) return true;
    const record = { ...own, loadedAt: Math.max(own.loadedAt, isOurs ? stored.loadedAt : 0), seenAt: now, fault };
    return (await write(record)) || isOurs || undefined;
  }
}

export function settingsOf(clients: Clients): Pick<WorkerSettings, "hash" | "loadedAt" | "trust"> {
  const { config, sources, now } = clients;
  const trust = Object.fromEntries([...sources].map(([name, { trustHash }]) => [name, trustHash]));
  const clusters = config.clusters.map((cluster) => [settingsFor(cluster, config), cluster.reportKey]);
  const exports = config.exports.map(({ url, paths, waive }) => [url, paths, waive]);
  const hash = sha256(
    canonicalJson([trust, clusters, exports, config.approvedPaths, config.bindings, config.archive.url]),
  );
  return { hash, loadedAt: now(), trust };
}
