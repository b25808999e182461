import type { Metrics } from "../../../clients/metrics/metrics.ts";
import { collect } from "../../../rules/collect.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { FileState } from "../../../schemas/reports.ts";
import type { Revocation } from "../../../schemas/revocation.ts";
import type { Usage } from "./usage.ts";

/** What the replica that syncs knows. */
export interface SyncState {
  files: FileState[];
  faultyFiles: number;
  revocations: Revocation[];
  ignored: Record<string, number>;
  usage: Usage;
}

/** In any other replica, `current` gives nothing. */
export function addSyncGauges(metrics: Metrics, current: () => SyncState | undefined): void {
  const read = (values: (state: SyncState) => Iterable<readonly [string, number]>) => () => {
    const state = current();
    return Object.fromEntries(state ? values(state) : []);
  };
  metrics.gauge("sync_leader", "Whether this replica is the one that syncs.", () => Number(current() !== undefined));
  metrics.gauge("sync_files", "Files that the cluster follows.", read(phases), "phase");
  metrics.gauge("sync_faulty_files", "Files whose newest version is not installed.", () => current()?.faultyFiles ?? 0);
  metrics.gauge("sync_ignored_total", "Catalog values that were not obeyed.", () => current()?.ignored ?? {}, "reason");
  metrics.gauge("sync_hold_seconds", "Time left for a deleted file that pods depend on.", read(holds), "file");
  metrics.gauge("sync_revoked_pods", "Pods that still run on something revoked.", () => revokedPods(current()));
  metrics.gauge("allowlist_expiry_seconds", "Time left until an allowlist expires.", read(expiries), "allowlist");
  metrics.gauge(
    "allowlist_dependent_workloads",
    "Running workloads that have an allowlist.",
    read(({ usage }) => usage.dependents),
    "allowlist",
  );
}

function phases({ files }: SyncState): [string, number][] {
  return ["Installed", "Stale", "Failed", "Pending"].map((phase) => [
    phase,
    files.filter((it) => it.phase === phase).length,
  ]);
}

function holds({ files }: SyncState): [string, number][] {
  return collect(files, (file) => (file.heldUntil ? [fileId(file), secondsUntil(file.heldUntil)] : undefined));
}

function expiries({ usage }: SyncState): [string, number][] {
  return collect(usage.allowlists.all, ({ name, terms }) =>
    terms.expiresAt === undefined ? undefined : [name, secondsUntil(terms.expiresAt)],
  );
}

function revokedPods(state: SyncState | undefined): number {
  return new Set(state?.revocations.flatMap((revocation) => state.usage.podsOn(revocation) ?? [])).size;
}

function secondsUntil(time: number): number {
  return Math.round((time - Date.now()) / 1000);
}
