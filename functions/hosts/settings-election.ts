import { hostname } from "node:os";
import type { Clock } from "../../clients/control/clock.ts";
import { runController } from "../../clients/control/controller.ts";
import { within } from "../../clients/control/signals.ts";
import manifest from "../../package.json" with { type: "json" };
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { withWorkerClock } from "../../rules/status/clocks.ts";
import { records } from "../../schemas/nats/records.ts";
import { type WorkerSettings, workerSettingsMs } from "../../schemas/records/state.ts";
import { hasOldKeys } from "../reconcile/settings.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord, type Stored } from "../runtime/records.ts";
import type { Settings } from "./settings.ts";

const schedule = { name: "settings-election", resyncMs: 1000, minDelayMs: 1000, maxDelayMs: 1000 };
const renewEveryMs = workerSettingsMs / 6;
/** How long a worker that has just started waits for a sign of life from those that prevail. */
const firstRenewalMs = renewEveryMs + 3000;
/** Workers with the settings that were replaced have looked again by then, and no longer take from the queues. */
const handoverMs = 1.5 * schedule.resyncMs;
const maxReplaced = 8;

interface Candidate {
  settings: Settings;
  /** This process had other settings before. So these are new, even if they undo a change. */
  isChange?: boolean;
  /** Runs whenever this worker's settings prevail, with a signal that aborts when they no longer do. */
  work(signal: AbortSignal): Promise<unknown>;
  /** Makes the streams. */
  prepare(): Promise<void>;
  /** Why a newer configuration was not taken up. */
  fault(): string | undefined;
}

/**
 * Two workers with different settings would undo each other's entries, and a withdrawn file would keep coming back. So
 * the settings that came to NATS last prevail, and a worker with others stands by for as long as those are in use.
 */
export async function runElection(
  candidate: Candidate,
  clients: Clients,
  clock: Clock,
  stop: AbortSignal,
): Promise<void> {
  const [lease, { log }] = [new Lease(candidate, clients, clock), clients];
  let hasToldOfStandby = false;

  async function until(wanted: boolean): Promise<void> {
    const waiting = within(stop);
    let isPrepared = !wanted;
    const reconcile = async () => {
      const wasPrepared = isPrepared;
      // A failure may mean that NATS has lost the streams.
      isPrepared = false;
      if (!wasPrepared) await candidate.prepare();
      const prevails = await lease.prevails();
      if (prevails === false && !hasToldOfStandby)
        log.error("another worker has newer settings, so this one stands by. Give it the same");
      if (prevails !== undefined) hasToldOfStandby = !prevails;
      if (prevails === wanted) waiting.abort();
      isPrepared = true;
    };
    const warning = "cannot use JetStream, and will try again";
    await runController({ ...schedule, warning, reconcile }, { clock, log, signal: waiting.signal });
  }

  while (!stop.aborted) {
    await until(true);
    const term = within(stop);
    await Promise.all([candidate.work(term.signal), until(false).then(() => term.abort())]);
  }
}

/** It believes no time that another worker wrote. A record has lapsed once this worker has seen it unchanged for long. */
class Lease {
  readonly #candidate: Candidate;
  readonly #clients: Clients;
  readonly #clock: Clock;
  #rank: number | undefined;
  #seen: { revision: number; since: number; lastsMs: number } | undefined;

  constructor(candidate: Candidate, clients: Clients, clock: Clock) {
    this.#candidate = candidate;
    this.#clients = clients;
    this.#clock = clock;
  }

  /** Nothing, if another worker wrote at the same moment, or may still be at work with older settings. */
  async prevails(): Promise<boolean | undefined> {
    const [clients, { settings }, fault] = [this.#clients, this.#candidate, this.#candidate.fault()];
    const { value: stored, bytes, revision, write } = await readSettings(clients);
    if (bytes && !stored && (await hasOldKeys(clients))) return false;
    const hasLapsed = this.#hasLapsed(revision);
    const isOurs = stored?.hash === settings.hash;
    const rank = Math.max(this.#rank ?? this.#firstRank(stored), isOurs ? stored.loadedAt : 0);
    this.#rank = rank;
    const outranks = stored && !isOurs && rank > stored.loadedAt;
    if (stored && !isOurs && !outranks && !hasLapsed) return false;

    const replaced = [...(stored?.replaced ?? []), ...(outranks ? [stored.hash] : [])];
    const record = {
      ...renewal(settings, stored, clients),
      loadedAt: rank,
      replaced: [...new Set(replaced)].filter((hash) => hash !== settings.hash).slice(-maxReplaced),
      fault,
    };
    const isStored = (isOurs && !isDue(stored, record)) || (await write(record)) || isOurs;
    const isHandingOver = record.replaced.length > 0 && Math.abs(clients.now() - rank) < handoverMs;
    return (isStored && !isHandingOver) || undefined;
  }

  /** Settings that were replaced a while ago are those of a worker that has restarted in the middle of a change. */
  #firstRank(stored: WorkerSettings | undefined): number {
    const { settings, isChange } = this.#candidate;
    if (stored?.hash === settings.hash) return stored.loadedAt;
    if (stored?.replaced?.includes(settings.hash) && !isChange) return stored.loadedAt - 1;
    return Math.max(this.#clients.now(), (stored?.loadedAt ?? 0) + 1);
  }

  #hasLapsed(revision: number): boolean {
    const now = this.#clock.monotonic();
    if (this.#seen?.revision !== revision)
      this.#seen = { revision, since: now, lastsMs: this.#seen ? workerSettingsMs : firstRenewalMs };
    return now - this.#seen.since >= this.#seen.lastsMs;
  }
}

function isDue(stored: WorkerSettings, next: WorkerSettings): boolean {
  const hasNewClock = next.clocks?.some(({ host }) => !stored.clocks?.some((it) => it.host === host));
  return Math.abs(next.seenAt - stored.seenAt) >= renewEveryMs || Boolean(hasNewClock || (next.fault && !stored.fault));
}

/** Whether or not its own dates say that it has lapsed. */
export async function readSettings(clients: Clients): Promise<Stored<WorkerSettings>> {
  const stored = await readRecord(records.workerSettings, undefined, clients);
  return { ...stored, ...tryVerifyRecord(records.workerSettings, stored, clients.keys) };
}

/** What tells `status` that a worker runs with these settings, and how its clock stands. */
export function renewal(settings: Settings, stored: WorkerSettings | undefined, clients: Clients): WorkerSettings {
  const own = { host: hostname(), aheadMs: clients.clock.aheadMs ?? 0, seenAt: clients.now() };
  const { aheadMs, seenAt } = own;
  const clocks = withWorkerClock(stored?.clocks, own);
  return { ...settings, loadedAt: seenAt, seenAt, aheadMs, clocks, release: manifest.version };
}
