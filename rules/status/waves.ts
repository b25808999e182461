import { groupsByWave, theRest, waveGroupOf } from "../../schemas/config/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import type { RolloutStatus } from "../../schemas/output/rollout.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import type { Bake } from "../../schemas/records/state.ts";
import { isoTime } from "../../schemas/time.ts";
import { hashOf, isHalted } from "../catalog/candidates.ts";
import { fileId } from "../catalog/paths.ts";
import type { Promotion } from "../catalog/steps.ts";
import { ExportPlan } from "../export/plan.ts";
import { printable, truncateList } from "../text/printable.ts";
import type { ClusterView } from "./cluster-view.ts";

type Reasons = RolloutStatus["waitingFor"];

/** How far the newest candidate of an entry has got. Waves count from 0 here, and from 1 for people. */
export class RolloutProgress {
  readonly entry: Entry;
  readonly sha256: string;
  /** The first wave that has a group which the version has not reached, and the one before. */
  readonly next: number;
  readonly reached: number;
  readonly #groups: readonly string[];
  #isInLastWave: boolean | undefined;
  readonly #isForced: boolean;
  readonly #config: PipelineConfig;
  readonly #waves: SourceConfig["waves"];
  readonly #clusters: readonly ClusterView[];

  constructor(entry: Entry, config: PipelineConfig, clusters: readonly ClusterView[]) {
    const candidate = entry.candidates?.at(-1);
    this.entry = entry;
    this.sha256 = hashOf(candidate?.content) ?? "";
    this.#isForced = candidate?.forced ?? false;
    this.#config = config;
    this.#waves = config.sources.find(({ name }) => name === entry.source)?.waves ?? [];
    this.#clusters = clusters;
    this.#groups = candidate?.groups ?? [];
    const lacking = groupsByWave(this.#waves).findIndex((groups) => groups.some((it) => !this.#groups.includes(it)));
    this.next = lacking < 0 ? this.#waves.length + 1 : lacking;
    this.reached = Math.max(0, this.next - 1);
  }

  /** From every wave. They no longer count once someone has forced the version. */
  get objections(): (Reasons[number] & { isDue: boolean })[] {
    return this.#clusters.flatMap((cluster) => {
      const { objection } = cluster.files.get(fileId(this.entry)) ?? {};
      const counts = objection?.sha256 === this.sha256 && !this.#isForced;
      return counts
        ? { cluster: cluster.name, why: printable(objection.why, 1000), isDue: this.#hasReached(cluster) }
        : [];
    });
  }

  /** Whether no cluster and no export comes later. */
  get isInLastWave(): boolean {
    const [config, isReached] = [this.#config, (group: string) => this.#groups.includes(group)];
    const isExported = () => config.exports.some((target) => new ExportPlan(target, config).covers(this.entry));
    this.#isInLastWave ??=
      this.#waves.length === 0 ||
      (config.clusters.every((it) => isReached(waveGroupOf(it, this.#waves, config.groups))) &&
        (isReached(theRest) || !isExported()));
    return this.#isInLastWave;
  }

  upTo(wave: number): { wave: number; groups: string[] } {
    return {
      wave,
      groups: groupsByWave(this.#waves)
        .slice(0, wave + 1)
        .flat(),
    };
  }

  /** The clusters that it has reached, and that have not shown that they have it. Nothing waits on the last wave's silent ones. */
  get waitingFor(): Reasons {
    const isLast = this.isInLastWave;
    return this.#clusters.flatMap((cluster) => {
      const isSilent = cluster.state !== "reporting";
      if (!this.#hasReached(cluster) || (isSilent && isLast) || !cluster.mayHave(this.entry)) return [];
      const isDue = cluster.wants(this.entry);
      const lack =
        isDue && !this.#isUpdated(cluster) ? (cluster.files.get(fileId(this.entry))?.error ?? "pending") : undefined;
      const why = isSilent && (isDue || cluster.doubt) ? cluster.state : (cluster.doubt ?? lack);
      return why ? { cluster: cluster.name, why } : [];
    });
  }

  get bakeMs(): number | undefined {
    return this.#waves[this.reached]?.bake;
  }

  bakeEnd(bake: Bake | undefined): number | undefined {
    return bake?.generation === this.entry.generation && this.bakeMs !== undefined
      ? bake.since + this.bakeMs
      : undefined;
  }

  /** Nothing, for a file that has no rollout and no undo to tell of. */
  status(bake: Bake | undefined): RolloutStatus | null {
    const { candidates, undone, step } = this.entry;
    if (!candidates && !undone) return null;
    const { by = null, reason = null } = (candidates ? candidates.at(-1)?.halt : step) ?? {};
    const author = { by, reason };
    const none = { ...author, wave: null, waves: [], bakeEndsAt: null, waitingFor: [], objections: [] };
    if (!candidates) return { ...none, state: "undone", sha256: undone?.sha256 ?? null };

    const [waitingFor, end] = [this.waitingFor, this.bakeEnd(bake)];
    const isMoving = waitingFor.length > 0 || this.isInLastWave;
    const state = isHalted(this.entry)
      ? "halted"
      : isMoving
        ? "progressing"
        : this.bakeMs === undefined
          ? "paused"
          : "baking";
    const waves = groupsByWave(this.#waves).map((all) => {
      const members = this.#clusters.filter((it) => all.includes(this.#groupOf(it)) && it.wants(this.entry));
      const groups = all.filter((it) => it !== theRest);
      return { groups, clusters: members.length, updated: members.filter((it) => this.#isUpdated(it)).length };
    });
    return {
      ...author,
      state,
      sha256: this.sha256,
      wave: this.reached + 1,
      waves,
      bakeEndsAt: state === "baking" && end !== undefined ? isoTime(end) : null,
      waitingFor,
      objections: this.objections.map(({ cluster, why }) => ({ cluster, why })),
    };
  }

  #groupOf({ waves }: ClusterView): string {
    return waves.get(this.entry.source) ?? theRest;
  }

  #hasReached(cluster: ClusterView): boolean {
    return this.#groups.includes(this.#groupOf(cluster));
  }

  /** A version that is revoked or has expired there has shown nothing. */
  #isUpdated({ files }: ClusterView): boolean {
    const { installed, phase } = files.get(fileId(this.entry)) ?? {};
    return installed?.sha256 === this.sha256 && (phase === "Installed" || phase === "Stale");
  }
}

type Move = { to: Promotion | "halt"; reason: string } | { to: "bake"; bake: Bake };

/** What the pipeline does next about a rollout, by itself. */
export function nextMove(progress: RolloutProgress, bake: Bake | undefined, now: number): Move | undefined {
  const { entry, reached, bakeMs } = progress;
  if (isHalted(entry)) return undefined;
  const [objection] = progress.objections;
  if (objection) return { to: "halt", reason: `${objection.cluster} objects: ${objection.why}`.slice(0, 1000) };
  if (progress.waitingFor.length > 0) return undefined;
  if (progress.isInLastWave) return { to: { wave: "all" }, reason: "the last wave has it" };
  if (progress.next === 0) return { to: progress.upTo(0), reason: "the first wave has other groups now" };
  if (bakeMs === undefined) return undefined;

  const end = bakeMs === 0 ? now : progress.bakeEnd(bake);
  // A start that lies ahead was noted by a clock that has since been put right.
  if (end === undefined || end > now + bakeMs)
    return { to: "bake", bake: { source: entry.source, path: entry.path, generation: entry.generation, since: now } };
  return now < end ? undefined : { to: progress.upTo(progress.next), reason: `wave ${reached + 1} has baked` };
}

/** Where a person's promotion takes a version, or why it must be forced. */
export function promotionOf(
  progress: RolloutProgress,
  { full, force }: { full?: boolean; force?: boolean },
): Promotion | string {
  const { objections, reached } = progress;
  if (objections.length > 0 && !force) {
    const reasons = truncateList(
      objections.map(({ cluster, why }) => `${cluster} objects: ${why}`),
      3,
    );
    return `${reasons.join("; ")}. To go on all the same, add --force`;
  }
  // A wave that has yet to take the version has shown nothing of it.
  if (!full && objections.some(({ isDue }) => isDue)) return { ...progress.upTo(reached), force };
  return full || progress.isInLastWave ? { wave: "all" } : { ...progress.upTo(progress.next), force };
}

/** Whether a cluster's new report may halt a rollout, or complete a wave. */
export function bearsOnRollouts(report: StatusReport, earlier: StatusReport[], { sources }: PipelineConfig): boolean {
  const inWaves = new Set(sources.flatMap(({ name, waves }) => (waves.length > 0 ? name : [])));
  const gist = ({ files }: StatusReport) =>
    files.flatMap((it) =>
      inWaves.has(it.source) ? `${fileId(it)} ${it.phase} ${it.installed?.sha256} ${it.objection?.sha256}` : [],
    );
  const known = new Set(earlier.flatMap(gist));
  return gist(report).some((it) => !known.has(it));
}
