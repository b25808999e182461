import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../../clients/control/clock.ts";
import { retry } from "../../clients/control/retry.ts";
import { within } from "../../clients/control/signals.ts";
import { subscribe } from "../../clients/nats/subscribe.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { describeGrants } from "../../rules/diff/diff.ts";
import { wrongClocks } from "../../rules/status/clocks.ts";
import { DenialCounter } from "../../rules/status/denials.ts";
import { nearTheirEnd } from "../../rules/status/doctor/certificates.ts";
import { findingsOfFleet } from "../../rules/status/findings.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { StatusMatrix } from "../../rules/status/matrix.ts";
import { Observations } from "../../rules/use/observations.ts";
import { propose } from "../../rules/use/propose.ts";
import {
  type GrantingAllowlist,
  grantingAllowlistsOf,
  observationCaveats,
  reviewAllowlist,
} from "../../rules/use/review.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import type { InventoryAnswer, Overview, ReviewDetail, ReviewLine } from "../../schemas/output/page.ts";
import type { Installation } from "../../schemas/output/status.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import { unitMs } from "../../schemas/time.ts";
import { versionOfFile } from "../config/parse.ts";
import { readPipelineConfig } from "../config/read.ts";
import { readNatsCertificates } from "../fleet/certificates.ts";
import { observerOf, withFleet } from "../fleet/connect.ts";
import { type Inventory, readInventory } from "../fleet/inventory.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { describeProposal } from "../fleet/review-text.ts";
import { describeProblems } from "../fleet/status-text.ts";
import { searchInventory } from "./inventory-search.ts";

const lookEveryMs = 1000;
/** The page is shown what has been read so far at least this often. */
const readTimeoutMs = 1500;
/** Reviews and the inventory are worked out only when a page asks, and then kept for at least this long. */
const freshMs = 3000;
const certificatesFreshMs = 5 * unitMs.m;
const maxFindings = 500;

const nothingYet: Overview = {
  progress: "nothing",
  problems: [],
  clusters: [],
  rows: [],
  findings: [],
  findingCount: 0,
  findingsApart: [],
  findingGaps: [],
  denials: { hours: [], latest: [] },
};

interface Sources {
  use(): Promise<{ observations: Observations; grantingAllowlists: GrantingAllowlist[] }>;
  inventory(): Promise<Inventory>;
}

/** What the page shows, kept up to date. It outlives any one connection to NATS. */
export class LiveFleet extends EventEmitter<{ change: [] }> {
  overview = nothingYet;
  #matrix = new StatusMatrix();
  #sources: Sources | undefined;

  /** Follows the fleet until the signal aborts, and starts afresh when its configuration's file changes. */
  async run(path: string, signal: AbortSignal): Promise<void> {
    const followOnce = async () => {
      const [version, config] = [await versionOfFile(path), await readPipelineConfig(path)];
      const [term, isCurrent] = [within(signal), async () => (await versionOfFile(path)) === version];
      await withFleet(config, (fleet) => this.#follow(fleet, isCurrent, term.signal)).finally(() => {
        this.#sources = undefined;
        term.abort();
      });
    };
    const onFailure = (error: unknown) => this.#show({ problems: [`This page is out of date. ${messageOf(error)}`] });
    // It gives up only when the signal has aborted.
    while (!signal.aborted) await retry(followOnce, { clock: systemClock, signal, onFailure }).catch(() => undefined);
  }

  installation(file: FileRef, cluster: string): Installation | null {
    return this.#matrix.installationOf(file, cluster) ?? null;
  }

  async reviews(): Promise<ReviewLine[]> {
    const { observations, grantingAllowlists } = await this.#connected.use();
    return grantingAllowlists.map((granting) => {
      const { name, source, path, state, workloads, entries } = reviewAllowlist(granting, observations);
      const uses = entries.flatMap(({ grants }) => grants.map(({ use }) => use));
      return { name, source, path, state, pods: workloads.reduce((total, { pods }) => total + pods, 0), uses };
    });
  }

  async review(file: FileRef, name: string): Promise<ReviewDetail | null> {
    const { observations, grantingAllowlists } = await this.#connected.use();
    const granting = grantingAllowlists.find((it) => it.allowlist.name === name && fileId(it.file) === fileId(file));
    if (!granting) return null;
    const [review, limits] = [reviewAllowlist(granting, observations), observationCaveats];
    const proposal = propose(granting, review);
    return {
      ...review,
      grants: describeGrants(granting.allowlist),
      changes: proposal.changes,
      proposal: describeProposal(review, proposal, limits),
      limits,
    };
  }

  async inventory(query: string): Promise<InventoryAnswer> {
    return searchInventory(await this.#connected.inventory(), query);
  }

  get #connected() {
    if (this.#sources) return this.#sources;
    throw new HallpassError("unavailable", "NATS has not answered yet.");
  }

  async #follow(fleet: FleetReader, isCurrent: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
    const denials = new DenialCounter();
    const served = lately(() => readNatsCertificates(fleet), certificatesFreshMs);
    let fault: unknown;
    let headStart: Promise<unknown> | undefined;
    this.#matrix = new StatusMatrix();
    this.#sources = {
      use: lately(async () => {
        await headStart;
        const records = await fleet.readUse();
        const observations = new Observations(records);
        return { observations, grantingAllowlists: grantingAllowlistsOf(records.entries, observations) };
      }),
      inventory: lately(() => readInventory(fleet)),
    };
    tally(denials, fleet.config, signal).catch((error: unknown) => {
      fault = error;
    });
    while (!signal.aborted && (await isCurrent())) {
      if (fault) throw fault;
      const [records, certificates] = await Promise.all([fleet.read(readTimeoutMs), served()]);
      const [{ findings, findingsApart, findingGaps }, view] = [findingsOfFleet(records), new FleetView(records, [])];
      this.#show({
        progress: fleet.hasEveryStatus ? "all" : "catalog",
        problems: describeProblems({
          pipelineProblem: view.pipelineProblem,
          archiveProblem: view.archiveProblem,
          sourceProblems: view.sourceProblems,
          certificates: nearTheirEnd(certificates, records.now),
          clocks: wrongClocks(records),
        }),
        ...this.#matrix.update(records, fleet.hasEveryStatus),
        findings: findings.slice(0, maxFindings),
        findingCount: findings.length,
        findingsApart: findingsApart.slice(0, maxFindings),
        findingGaps,
        denials: denials.historyAt(records.now),
      });
      // Only the first read is slow. If it fails, the page's own read says why.
      if (fleet.hasEveryStatus) headStart ??= fleet.readUse().catch(() => undefined);
      await systemClock.sleep(fleet.hasEveryStatus ? lookEveryMs : 0, signal);
    }
  }

  #show(changes: Partial<Overview>): void {
    const before = this.overview;
    this.overview = { ...before, ...changes };
    if (!isDeepStrictEqual(before, this.overview)) this.emit("change");
  }
}

async function tally(denials: DenialCounter, config: PipelineConfig, signal: AbortSignal): Promise<void> {
  const since = new Date(Date.now() - 7 * unitMs.d);
  for await (const event of await subscribe({ ...observerOf(config), types: ["denied"], since, signal }))
    denials.add(event);
}

/** One read serves all who ask during it, and for so long after that reading takes at most a tenth of the time. */
function lately<T>(read: () => Promise<T>, leastMs = freshMs): () => Promise<T> {
  let [last, until]: [Promise<T> | undefined, number] = [undefined, 0];
  return () => {
    if (last && performance.now() < until) return last;
    const startedAt = performance.now();
    until = Number.POSITIVE_INFINITY;
    last = read().finally(() => {
      until = performance.now() + Math.max(leastMs, 10 * (performance.now() - startedAt));
    });
    return last;
  };
}
