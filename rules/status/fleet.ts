import type { Entry } from "../../schemas/catalog.ts";
import type { Problem } from "../../schemas/problem.ts";
import type { ClusterSummary, ExportStatus, FileSummary, FleetStatus } from "../../schemas/status.ts";
import { stateKeys } from "../../schemas/subjects.ts";
import { noticeMs } from "../allowlist/expiry.ts";
import { formatProblem } from "../documents/problems.ts";
import { ExportPlan } from "../export/plan.ts";
import { compileEntry } from "../sync/content.ts";
import { fileId } from "../sync/paths.ts";
import { compareText } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import type { ClusterView } from "./cluster-view.ts";
import { clusterViews, installationOf } from "./cluster-view.ts";
import { imageStatuses } from "./images.ts";
import type { FleetRecords } from "./records.ts";

/** Joins what the catalog says of files with what clusters and exports say of them. */
export class FleetView {
  readonly clusters: ClusterView[];
  readonly #records: FleetRecords;
  readonly #exports: { name: string; plan: ExportPlan }[];

  constructor(records: FleetRecords) {
    const { config } = records;
    this.#records = records;
    this.clusters = clusterViews(records);
    this.#exports = config.exports.map((target) => ({ name: target.name, plan: new ExportPlan(target, config) }));
  }

  status(): Omit<FleetStatus, "deadLetters"> {
    const files = this.#records.entries
      .map(({ value }) => this.file(value))
      .filter(({ state, clusters }) => state !== "removed" || clusters.length > 0)
      .sort((a, b) => compareText(fileId(a), fileId(b)));
    return { files, clusters: this.#summaries(files), expiring: expiringIn(files, this.#records.now) };
  }

  file(entry: Entry): FileSummary {
    const { source, path, generation, content, refusal } = entry;
    const described = (problems: Problem[] = []) =>
      problems.map((problem) => formatProblem(printable(path, 1024), problem));
    return {
      source,
      path,
      state: refusal ? "refused" : content ? "verified" : "removed",
      generation,
      sha256: (refusal ?? content)?.upload.sha256 ?? null,
      signedBy: (!refusal && content?.signedBy) || null,
      problems: described(refusal?.problems),
      warnings: described(content?.warnings),
      allowlists: compileEntry(entry).allowlists.map((allowlist) => ({
        name: allowlist.name,
        expiresAt: allowlist.terms.expiresAt === undefined ? null : new Date(allowlist.terms.expiresAt).toISOString(),
        images: imageStatuses(allowlist, content?.images ?? []),
      })),
      clusters: this.clusters.flatMap((cluster) => installationOf(entry, cluster) ?? []),
      exports: this.#exports
        .filter(({ plan }) => content && plan.covers(entry))
        .map(({ name }) => this.#exportOf(name, entry)),
    };
  }

  /** GKE tells us nothing of what it has installed, so a copy is never more than exported. */
  #exportOf(name: string, entry: Entry): ExportStatus {
    const record = this.#records.exported.get(stateKeys.exported(name, entry));
    if (record?.generation !== entry.generation) return { export: name, state: "pending", notes: [] };
    if (record.error) return { export: name, state: "failed", notes: [record.error] };
    const notes = record.skipped.map((skipped) => `${skipped.name} is skipped: ${skipped.reason}`);
    return { export: name, state: record.exported.length > 0 ? "exported, unconfirmed" : "skipped", notes };
  }

  #summaries(files: FileSummary[]): ClusterSummary[] {
    const summaries = new Map(
      this.clusters.map(({ name, group, state, heardAt, problem }) => [
        name,
        { name, group, state, heardAt, installed: 0, behind: 0, problem },
      ]),
    );
    for (const { cluster, state } of files.flatMap(({ clusters }) => clusters)) {
      const summary = summaries.get(cluster);
      if (summary) summary[state === "installed" ? "installed" : "behind"]++;
    }
    return [...summaries.values()];
  }
}

function expiringIn(files: FileSummary[], now: number): FleetStatus["expiring"] {
  return files
    .flatMap(({ source, path, allowlists }) =>
      allowlists.flatMap(({ name, expiresAt }) =>
        expiresAt && Date.parse(expiresAt) - now <= noticeMs
          ? { source, path, allowlist: name, expiresAt, expired: now >= Date.parse(expiresAt) }
          : [],
      ),
    )
    .sort((a, b) => compareText(a.expiresAt, b.expiresAt));
}
