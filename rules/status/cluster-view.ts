import type { ClusterConfig } from "../../schemas/config/fleet-config.ts";
import type { ClusterSummary, Installation } from "../../schemas/output/status.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import type { ReportedHold } from "../../schemas/records/holds.ts";
import {
  type AppliedRevocation,
  type FileState,
  type StatusReport,
  silentAfterMs,
} from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { isoTime } from "../../schemas/time.ts";
import { candidateFor } from "../catalog/candidates.ts";
import { settingsFor } from "../catalog/cluster-settings.ts";
import { anySelects, fileId, selectorsOf } from "../catalog/paths.ts";
import { Approval } from "../sync/approval.ts";
import { describeHold, holdsIn } from "../sync/hold-reports.ts";
import { unique } from "../text/order.ts";
import type { FleetRecords } from "./records.ts";

/** What is known of one cluster, from its reports and its settings. */
export interface ClusterView
  extends Pick<ClusterSummary, "name" | "group" | "state" | "heardAt" | "admission" | "notObserved" | "problem"> {
  /** By file id. */
  files: Map<string, FileState>;
  holds: ReportedHold[];
  /** For each source that has waves, the group by which it is in one. */
  waves: Map<string, string>;
  /** What its synchronizers and its settings ask for. */
  follows: Selector[];
  /** By target. */
  revocations: Map<string, AppliedRevocation>;
  signers: string[];
  /** Why what it asks for is not known in full. */
  doubt: string | undefined;
  mayHave(file: FileRef): boolean;
  wants(file: FileRef): boolean;
}

type Reports = Pick<FleetRecords, "config" | "statuses" | "since" | "now">;

export function clusterViews(records: Reports): ClusterView[] {
  return records.config.clusters.map((cluster) => clusterView(cluster, records));
}

export function clusterView(cluster: ClusterConfig, { config, statuses, since, now }: Reports): ClusterView {
  const shards = currentShards(statuses.get(cluster.name) ?? []);
  const reports = shards.map(({ report }) => report);
  const heardAt = Math.max(...shards.map((shard) => shard.heardAt));
  const settings = settingsFor(cluster, config);
  const approval = new Approval(settings);
  const follows = reports.flatMap((report) => report.follows);
  const isAsked = anySelects([...follows, ...selectorsOf(settings.alwaysInstall, settings.sources)]);
  return {
    name: cluster.name,
    group: cluster.group ?? null,
    state: shards.length === 0 ? "never reported" : now - heardAt > silentAfterMs ? "silent" : "reporting",
    heardAt: shards.length === 0 ? null : new Date(heardAt).toISOString(),
    admission: reports[0]?.admission ?? null,
    notObserved: reports[0]?.unobserved ?? { count: 0, pods: [] },
    problem: reports[0]?.problem ?? null,
    files: new Map(reports.flatMap(({ files }) => files).map((file) => [fileId(file), file])),
    holds: reports.flatMap(holdsIn),
    waves: new Map(Object.entries(settings.waves ?? {})),
    follows,
    revocations: new Map(reports.flatMap(({ revocations }) => revocations).map((it) => [it.target, it])),
    signers: unique(reports.flatMap(({ signers }) => signers)),
    doubt: doubtAbout(reports, now - since),
    mayHave: (file) => approval.allows(file),
    wants: (file) => isAsked(file) && approval.allows(file),
  };
}

/** Every running cluster reports within this time of finding a new catalog. */
const firstReportMs = 15_000;

function doubtAbout(reports: StatusReport[], catalogAgeMs: number): string | undefined {
  const [newest] = reports;
  if (!newest) return catalogAgeMs < firstReportMs ? "it has not reported yet" : undefined;
  return newest.problem ?? (reports.length < newest.shards ? "part of its report is missing" : undefined);
}

/** Newest first. Shards that are left from another way of splitting no longer count. */
function currentShards(stored: ClusterStatus[]): ClusterStatus[] {
  const sorted = stored.toSorted((a, b) => b.heardAt - a.heardAt);
  return sorted.filter(({ report }) => report.shards === sorted[0]?.report.shards);
}

/** How an entry stands in a cluster, if the cluster has it or should. */
export function installationOf(entry: Entry, cluster: ClusterView): Installation | undefined {
  const [id, waves] = [fileId(entry), entry.candidates && Object.fromEntries(cluster.waves)];
  const [file, hold] = [cluster.files.get(id), cluster.holds.length > 0 ? holdsByFile(cluster).get(id) : undefined];
  const isDue = (entry.content ?? candidateFor(entry, { waves })) !== undefined && cluster.wants(entry);
  if (!file?.installed && !isDue && !hold) return undefined;
  return {
    cluster: cluster.name,
    state: isDue ? stateOf(entry, file) : hold ? "stale" : entry.candidates ? "installed" : "removing",
    generation: file?.installed?.generation ?? hold?.generation ?? null,
    silent: cluster.state !== "reporting",
    error: file?.error ?? (hold && !isDue ? describeHold(hold) : null),
    heldUntil: hold ? isoTime(hold.until) : null,
  };
}

const indexed = new WeakMap<ClusterView, Map<string, ReportedHold>>();

/** An emptied source gives each cluster thousands. */
function holdsByFile(cluster: ClusterView): Map<string, ReportedHold> {
  const holds = indexed.get(cluster) ?? new Map(cluster.holds.map((it) => [fileId(it), it]));
  indexed.set(cluster, holds);
  return holds;
}

function stateOf({ generation, refusal }: Entry, held: FileState | undefined): Installation["state"] {
  // A cluster that has heard a higher one, which NATS has since lost, ignores this entry.
  if (held?.generation !== generation) return "pending";
  // A cluster calls the last good version of a refused file stale, but there is no better one to have.
  if (refusal && held.phase === "Stale" && !held.error) return "installed";
  return ({ Installed: "installed", Pending: "pending", Stale: "stale", Failed: "failed" } as const)[held.phase];
}
