import { fileId } from "../../../rules/catalog/paths.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { isFaulty } from "../../../rules/sync/file-reports.ts";
import type { LeaderPorts, SyncPorts } from "./ports.ts";
import { fileStatesOf } from "./progress.ts";

/** They have values only in the replica that leads. */
export function syncGauges({
  clock,
  leader,
  probes: { metrics },
}: Pick<SyncPorts, "clock" | "leader" | "probes">): undefined {
  const total = (count: (ports: LeaderPorts) => number) => () => (leader.current ? count(leader.current) : 0);
  const each = (values: (ports: LeaderPorts) => Iterable<readonly [string, number]>) => () =>
    Object.fromEntries(leader.current ? values(leader.current) : []);
  const secondsUntil = (time: number) => Math.round((time - clock.now()) / 1000);

  // Of a file's holds, the one that ends first comes last, and counts.
  const holds = each(({ synced }) =>
    [...(synced.current?.plan?.holds.values() ?? [])]
      .sort((a, b) => b.notes.until - a.notes.until)
      .map(({ entry, notes }) => [fileId(entry.value), secondsUntil(notes.until)]),
  );
  const expiries = each(({ usage }) =>
    collect(usage.allowlists.all, ({ name, terms }) =>
      terms.expiresAt === undefined || terms.held?.only ? undefined : [name, secondsUntil(terms.expiresAt)],
    ),
  );
  const ignored = each(({ catalog }) => Object.entries(catalog.mirror.ignored));
  const dependents = each(({ usage }) => usage.dependents);

  metrics.gauge("sync_leader", "Whether this replica is the one that syncs.", () =>
    Number(leader.current !== undefined),
  );
  metrics.gauge("sync_files", "Files that the cluster follows.", each(phases), "phase");
  metrics.gauge("sync_faulty_files", "Files whose newest version is not installed.", total(faultyFiles));
  metrics.gauge("sync_ignored_total", "Catalog values that were not obeyed.", ignored, "reason");
  metrics.gauge("sync_hold_seconds", "Time left for a file's version that is held.", holds, "file");
  metrics.gauge("sync_revoked_pods", "Pods that still run on something revoked.", total(revokedPods));
  metrics.gauge("allowlist_expiry_seconds", "Time left until an allowlist expires.", expiries, "allowlist");
  metrics.gauge("allowlist_dependent_workloads", "Running workloads that have an allowlist.", dependents, "allowlist");
}

function phases({ synced, replicas }: LeaderPorts): [string, number][] {
  const files = fileStatesOf(synced.current, replicas);
  return ["Installed", "Stale", "Failed", "Pending"].map((phase) => [
    phase,
    files.filter((it) => it.phase === phase).length,
  ]);
}

function faultyFiles({ synced }: LeaderPorts): number {
  return [...(synced.current?.plan?.files.values() ?? [])].filter(isFaulty).length;
}

function revokedPods({ synced, usage }: LeaderPorts): number {
  const revocations = [...(synced.current?.stored.revocations.values() ?? [])];
  return new Set(revocations.flatMap(({ value }) => usage.podsOn(value) ?? [])).size;
}
