import { isCommitId } from "../../schemas/config/git.ts";
import { records } from "../../schemas/nats/records.ts";
import type { ClusterSummary, ExportStatus, FileSummary, FleetStatus } from "../../schemas/output/status.ts";
import type { Problem } from "../../schemas/problem.ts";
import { type Entry, type FileRef, writtenAt } from "../../schemas/records/catalog.ts";
import type { DelayedFile } from "../../schemas/records/state.ts";
import type { TracingGroup } from "../../schemas/records/tracing-status.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { noticeMs } from "../allowlist/expiry.ts";
import { approversOf } from "../approvals/quorum.ts";
import { versionsIn } from "../catalog/candidates.ts";
import { describedUpload, describedVersion } from "../catalog/next-entry.ts";
import { fileId } from "../catalog/paths.ts";
import { formatProblem } from "../documents/problems.ts";
import { ExportPlan } from "../export/plan.ts";
import { compileEntry, policyNames, versionOf, versionsThatExpire } from "../sync/content.ts";
import { compareText } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { wrongClocks } from "./clocks.ts";
import { type ClusterView, clusterViews, installationOf } from "./cluster-view.ts";
import { sentence } from "./doctor/verdict.ts";
import { isRunning } from "./doctor/workers.ts";
import { findingsOfFleet } from "./findings.ts";
import { holdStatuses } from "./holds.ts";
import { imageStatuses } from "./images.ts";
import type { FleetRecords } from "./records.ts";
import { revocationStatus } from "./revocations.ts";
import { currentReports, mergeGroups } from "./tracing.ts";
import { RolloutProgress } from "./waves.ts";

/** Joins what the catalog says of files with what clusters and exports say of them. */
export class FleetView {
  readonly clusters: ClusterView[];
  readonly #records: FleetRecords;
  readonly #delays: Map<string, DelayedFile>;
  readonly #exports: { name: string; plan: ExportPlan }[];

  constructor(fleet: FleetRecords, clusters = clusterViews(fleet)) {
    const { config } = fleet;
    this.#records = fleet;
    this.clusters = clusters;
    this.#delays = new Map(this.delays.map((delay) => [fileId(delay), delay]));
    this.#exports = config.exports.map((target) => ({ name: target.name, plan: new ExportPlan(target, config) }));
  }

  get pipelineProblem(): string | null {
    const { workers, now } = this.#records;
    if (!workers || !isRunning({ value: workers, storedAt: workers.storedAt, ageMs: now - workers.storedAt }))
      return "No worker is running, so no change reaches a cluster.";
    return workers.fault
      ? `The workers keep their old configuration, since the new one is faulty: ${workers.fault}`
      : null;
  }

  get sourceProblems(): FleetStatus["sourceProblems"] {
    return (this.#records.sourceStatuses ?? []).flatMap(({ source, error }) =>
      error === undefined
        ? []
        : { source, message: `The source ${source} cannot be read, so its files stay as they are: ${sentence(error)}` },
    );
  }

  /** A delay that nothing renews is of a version that has since gone. */
  get delays(): DelayedFile[] {
    const { delays, config, now } = this.#records;
    return delays.filter(
      ({ upload }) => now - Date.parse(upload.checkedAt) < Math.max(3 * config.reconcileEvery, 15 * 60_000),
    );
  }

  /** The clusters that might want a file, for all that is known of them. */
  doubtsAbout(file: FileRef): { cluster: string; doubt: string; silent: boolean }[] {
    return this.clusters.flatMap(({ name, doubt, state, mayHave }) =>
      doubt && mayHave(file) ? { cluster: name, doubt, silent: state !== "reporting" } : [],
    );
  }

  /** Events wait in NATS for 7 days, so a short outage of the archive loses nothing. */
  get archiveProblem(): string | null {
    const { archive, config, since, now } = this.#records;
    const ranAt = archive?.ranAt ?? since;
    if (now - ranAt < Math.max(3 * config.reconcileEvery, 3 * 60_000)) {
      if (!archive?.lostAt || now - archive.lostAt > 7 * 86_400_000) return null;
      return `The audit trail lacks events that NATS let go before ${toTheSecond(archive.lostAt)}. The workers' log says how many. Look for a flood of events, and check the size of NATS's disk.`;
    }
    return `Nothing has been archived since ${toTheSecond(ranAt)}. Check archive in the configuration, and the workers' log.`;
  }

  /** `expiringWithinMs` is how far ahead to look for expiries. */
  status(expiringWithinMs = noticeMs): Omit<FleetStatus, "deadLetters" | "certificates"> {
    const { entries, kept, now } = this.#records;
    const known = new Set(entries.map(({ value }) => fileId(value)));
    // The catalog may know nothing of a file that waits for its first verdict, or of one that a cluster holds.
    const held = this.clusters.flatMap(({ holds }) => holds.map((it) => [fileId(it), it] as const));
    const unjudged = [...new Map<string, FileRef>([...this.#delays, ...held]).values()].filter(
      (file) => !known.has(fileId(file)),
    );
    const revocations = this.#records.revocations.map(({ value }) => revocationStatus(value, this.clusters, kept));
    const revoked = new Set(revocations.flatMap(({ target, lifted }) => (lifted ? [] : target)));
    const files = [
      ...entries.map(({ value }) => value),
      ...unjudged.map(({ source, path }) => ({ source, path, generation: 0, trust: "" })),
    ]
      .map((entry) => this.file(entry))
      .filter(({ state, clusters }) => state !== "removed" || clusters.length > 0)
      .sort((a, b) => compareText(fileId(a), fileId(b)));
    return {
      files,
      clusters: this.#summaries(files),
      expiring: expiringIn(
        entries.map(({ value }) => value),
        now,
        expiringWithinMs,
      ).filter(({ allowlist }) => !revoked.has(allowlist)),
      revocations: revocations.filter(({ lifted, unconfirmed }) => !lifted || unconfirmed.length > 0),
      holds: holdStatuses(this.clusters),
      ...findingsOfFleet(this.#records),
      clocks: wrongClocks(this.#records),
      sourceProblems: this.sourceProblems,
      archiveProblem: this.archiveProblem,
      pipelineProblem: this.pipelineProblem,
    };
  }

  file(entry: Entry): FileSummary {
    const { source, path, generation, refusal } = entry;
    const [content, { config, bakes }] = [versionsIn(entry).at(-1), this.#records];
    const [newest, upload] = [{ ...entry, content }, describedUpload(entry)];
    const bucketVersion = upload ? versionOf(upload).bucketVersion : null;
    const described = (problems: Problem[] = []) =>
      problems.map((problem) => formatProblem(printable(path, 1024), problem));
    return {
      source,
      path,
      state: refusal
        ? "refused"
        : (content ?? entry.undone)
          ? "verified"
          : this.#delayOf(entry)
            ? "delayed"
            : "removed",
      generation,
      sha256: upload?.sha256 ?? null,
      bucketVersion,
      commit:
        config.sources.some(({ name, git }) => git && name === source) && isCommitId(bucketVersion ?? "")
          ? bucketVersion
          : null,
      signedBy: (refusal ?? content)?.signedBy ?? null,
      approvedBy: approversOf(refusal ?? content),
      missingApprovals: refusal?.missingApprovals ?? null,
      lastGoodApprovedBy: refusal ? approversOf(content) : [],
      delay: this.#delayOf(entry),
      problems: described(refusal?.problems),
      warnings: described(content?.warnings),
      allowlists: compileEntry(newest).allowlists.map((allowlist) => ({
        name: allowlist.name,
        expiresAt: allowlist.terms.expiresAt === undefined ? null : new Date(allowlist.terms.expiresAt).toISOString(),
        images: imageStatuses(allowlist, content?.images ?? []),
      })),
      policies: policyNames(newest),
      rollout: new RolloutProgress(entry, config, this.clusters).status(bakes.get(fileId(entry))),
      clusters: this.clusters.flatMap((cluster) => installationOf(entry, cluster) ?? []),
      exports: this.#exports
        .filter(({ plan }) => entry.content && plan.covers(entry))
        .map(({ name }) => this.#exportOf(name, entry)),
    };
  }

  #delayOf(entry: Entry): string | null {
    const delay = this.#delays.get(fileId(entry));
    const trust = this.#records.workers?.trust[entry.source] ?? entry.trust;
    if (describedVersion(entry) && trust !== entry.trust)
      return `its source's new trust settings are not applied yet${delay ? `: ${delay.error}` : ""}`;
    const isOpen =
      delay &&
      delay.upload.version !== describedVersion(entry) &&
      Date.parse(delay.upload.checkedAt) >= writtenAt(entry);
    if (!isOpen) return null;
    return `a new version is waiting for ${delay.waitsFor ? "the archive, which knows the spent signatures" : "its registry"}: ${delay.error}`;
  }

  /** GKE tells us nothing of what it has installed, so a copy is never more than exported. */
  #exportOf(name: string, entry: Entry): ExportStatus {
    const record = this.#records.exported.get(records.exportedFile.key({ ...entry, export: name }));
    if (record?.generation !== entry.generation) return { export: name, state: "pending", notes: [] };
    if (record.error) return { export: name, state: "failed", notes: [record.error] };
    const notes = record.skipped.map((skipped) => `${skipped.name} is skipped: ${skipped.reason}`);
    return { export: name, state: record.exported.length > 0 ? "exported, unconfirmed" : "skipped", notes };
  }

  #tracingIn(cluster: string): TracingGroup[] {
    const { tracing, now } = this.#records;
    return mergeGroups(currentReports(tracing.get(cluster), now).flatMap(({ groups }) => groups));
  }

  #summaries(files: FileSummary[]): ClusterSummary[] {
    const summaries = new Map(
      this.clusters.map(({ name, group, state, heardAt, admission, notObserved, problem }) => [
        name,
        {
          name,
          group,
          state,
          heardAt,
          installed: 0,
          behind: 0,
          admission,
          notObserved,
          tracing: this.#tracingIn(name),
          problem,
        },
      ]),
    );
    for (const { cluster, state } of files.flatMap(({ clusters }) => clusters)) {
      const summary = summaries.get(cluster);
      if (summary) summary[state === "installed" ? "installed" : "behind"]++;
    }
    return [...summaries.values()];
  }
}

function expiringIn(entries: Entry[], now: number, withinMs: number): FleetStatus["expiring"] {
  const all = versionsThatExpire(entries).flatMap((version) =>
    compileEntry(version).allowlists.flatMap(({ name: allowlist, terms: { expiresAt: at } }) => {
      const { source, path } = version;
      if (at === undefined || at - now > withinMs) return [];
      return { source, path, allowlist, expiresAt: new Date(at).toISOString(), expired: now >= at };
    }),
  );
  return [...new Map(all.map((it) => [JSON.stringify(it), it])).values()].sort((a, b) =>
    compareText(a.expiresAt, b.expiresAt),
  );
}
