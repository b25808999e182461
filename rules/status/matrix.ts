import type { ClusterConfig } from "../../schemas/config/fleet-config.ts";
import { cellCodes, type Overview, type Row } from "../../schemas/output/page.ts";
import type { FileSummary, Installation } from "../../schemas/output/status.ts";
import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import { silentAfterMs } from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { fileId } from "../catalog/paths.ts";
import { areSame } from "../collections/lists.ts";
import { compareText } from "../text/order.ts";
import { truncateList } from "../text/printable.ts";
import { approvalNotes, stateOf } from "./approvals.ts";
import { type ClusterView, clusterView, installationOf } from "./cluster-view.ts";
import { FleetView } from "./fleet.ts";
import type { FleetRecords } from "./records.ts";

interface Column {
  shards: ClusterStatus[];
  view: ClusterView;
  /** A code for each of `entries`. */
  cells: Uint8Array;
  entries: readonly Entry[];
}

/** Every allowlist against every cluster. That can be a million cells, so it works out again only those that may have changed. */
export class StatusMatrix {
  readonly #columns = new Map<string, Column>();
  readonly #summaries = new WeakMap<Entry, { basis: string; summary: FileSummary }>();
  #entries: readonly Entry[] = [];

  /** Without `isWhole`, a cluster that has no status may only be waiting to be read. */
  update(records: FleetRecords, isWhole: boolean): Pick<Overview, "clusters" | "rows"> {
    const entries = records.entries.map(({ value }) => value);
    if (!areSame(entries, this.#entries)) this.#entries = entries;
    const positions = new Map<readonly Entry[], Map<Entry, number>>();
    const columns = records.config.clusters.map((cluster) => this.#columnOf(cluster, records, positions));
    const isLoading = columns.map(({ shards }) => !isWhole && shards.length === 0);
    const [fleet, basis] = [new FleetView(records, []), JSON.stringify([records.delays, records.workers?.trust])];
    const revoked = new Set(records.revocations.flatMap(({ value }) => (value.lifted ? [] : value.target)));

    const [line, loading] = [Buffer.alloc(columns.length), cellCodes.loading.charCodeAt(0)];
    const rows = entries.flatMap((entry, at) => {
      for (let column = 0; column < columns.length; column++)
        line[column] = isLoading[column] ? loading : (columns[column]?.cells[at] ?? 0);
      if (this.#summaries.get(entry)?.basis !== basis)
        this.#summaries.set(entry, { basis, summary: fleet.file(entry) });
      const summary = this.#summaries.get(entry)?.summary;
      return summary ? rowsOf(summary, line.toString("latin1"), revoked, records.now) : [];
    });
    return {
      clusters: columns.map(({ view: { name, group, state, problem, admission } }) => ({
        name,
        group,
        state,
        problem: problem ?? admission?.unreachable ?? admission?.outdated ?? null,
      })),
      rows: rows.sort((a, b) => compareText(a.name, b.name)),
    };
  }

  installationOf(file: FileRef, cluster: string): Installation | undefined {
    const [entry, view] = [this.#entries.find((it) => fileId(it) === fileId(file)), this.#columns.get(cluster)?.view];
    return entry && view && installationOf(entry, view);
  }

  #columnOf(
    cluster: ClusterConfig,
    records: FleetRecords,
    positions: Map<readonly Entry[], Map<Entry, number>>,
  ): Column {
    const shards = records.statuses.get(cluster.name) ?? [];
    const [entries, known] = [this.#entries, this.#columns.get(cluster.name)];
    const hasFallenSilent =
      known?.view.state === "reporting" && shards.every(({ heardAt }) => records.now - heardAt > silentAfterMs);
    const kept = known && areSame(shards, known.shards) && !hasFallenSilent ? known : undefined;
    if (kept?.entries === entries) return kept;

    const view = kept?.view ?? clusterView(cluster, records);
    if (kept && !positions.has(kept.entries))
      positions.set(kept.entries, new Map(kept.entries.map((entry, at) => [entry, at])));
    const before = kept && positions.get(kept.entries);
    const cells = Uint8Array.from(
      entries,
      (entry) =>
        kept?.cells[before?.get(entry) ?? -1] ??
        cellCodes[installationOf(entry, view)?.state ?? "absent"].charCodeAt(0),
    );
    const column = { shards, view, cells, entries };
    this.#columns.set(cluster.name, column);
    return column;
  }
}

function rowsOf(file: FileSummary, cells: string, revoked: ReadonlySet<string>, now: number): Row[] {
  const { source, path, state, allowlists, problems, delay } = file;
  if (state === "removed" && !/[^.?]/.test(cells)) return [];
  const row = {
    source,
    path,
    cells,
    flag: state === "verified" ? null : stateOf(file),
    notes: truncateList([...(delay ? [delay] : []), ...problems], 5),
    approvals: approvalNotes(file),
  };
  if (allowlists.length === 0) return [{ ...row, name: path }];
  return allowlists.map(({ name, expiresAt }) => {
    const hasExpired = expiresAt !== null && Date.parse(expiresAt) <= now;
    return { ...row, name, flag: revoked.has(name) ? "revoked" : hasExpired ? "expired" : row.flag };
  });
}
