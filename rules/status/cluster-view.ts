import type { ClusterConfig } from "../../schemas/config/fleet-config.ts";
import type { ClusterSummary, Installation } from "../../schemas/output/status.ts";
import type { Entry, FileRef, Selector } from "../../schemas/records/catalog.ts";
import {
  type AppliedRevocation,
  type FileState,
  type StatusReport,
  silentAfterMs,
} from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { isoTime } from "../../schemas/time.ts";
import { settingsFor } from "../catalog/cluster-settings.ts";
import { fileId, selectorsOf, selects } from "../catalog/paths.ts";
import { Approval } from "../sync/approval.ts";
import { unique } from "../text/order.ts";
import type { FleetRecords } from "./records.ts";

/** What is known of one cluster, from its reports and its settings. */
export interface ClusterView
  extends Pick<ClusterSummary, "name" | "group" | "state" | "heardAt" | "admission" | "notObserved" | "problem"> {
  /** By file id. */
  files: Map<string, FileState>;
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

export function clusterViews(records: FleetRecords): ClusterView[] {
  return records.config.clusters.map((cluster) => clusterView(cluster, records));
}

export function clusterView(cluster: ClusterConfig, { config, statuses, since, now }: FleetRecords): ClusterView {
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

/** A cluster may name thousands of single files, which must not each be tried for each file. */
function anySelects(selectors: Selector[]): (file: FileRef) => boolean {
  const files = new Set(selectors.filter(({ below }) => !below).map(fileId));
  const folders = selectors.filter(({ below }) => below);
  return (file) => files.has(fileId(file)) || folders.some((folder) => selects(folder, file));
}

/** How an entry stands in a cluster, if the cluster has it or should. */
export function installationOf(entry: Entry, cluster: ClusterView): Installation | undefined {
  const held = cluster.files.get(fileId(entry));
  const isDue = entry.content !== undefined && cluster.wants(entry);
  if (!held?.installed && !isDue) return undefined;
  return {
    cluster: cluster.name,
    state: isDue ? stateOf(entry, held) : held?.heldUntil ? "stale" : "removing",
    generation: held?.installed?.generation ?? null,
    silent: cluster.state !== "reporting",
    error: held?.error ?? null,
    heldUntil: held?.heldUntil ? isoTime(held.heldUntil) : null,
  };
}

function stateOf({ generation, refusal }: Entry, held: FileState | undefined): Installation["state"] {
  // A cluster that has heard a higher one, which NATS has since lost, ignores this entry.
  if (held?.generation !== generation) return "pending";
  // A cluster calls the last good version of a refused file stale, but there is no better one to have.
  if (refusal && held.phase === "Stale" && !held.error) return "installed";
  return ({ Installed: "installed", Pending: "pending", Stale: "stale", Failed: "failed" } as const)[held.phase];
}
