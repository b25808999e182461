import { hostname } from "node:os";
import { type Controller, defineController } from "../../../clients/control/controller.ts";
import type { Connection } from "../../../clients/nats/connection.ts";
import manifest from "../../../package.json" with { type: "json" };
import type { ReplicaProgress } from "../../../schemas/records/cluster-state.ts";
import { draftLease, leaseName, leasesIn } from "../state/replica-lease.ts";
import type { AdmissionPorts } from "./ports.ts";

const maxRejected = 1000;

/** Says on a Lease how far this replica has loaded, so that no synchronizer is Ready before this replica obeys it. */
export function replicaLeaseController(
  ports: Pick<AdmissionPorts, "api" | "clock" | "config" | "health" | "installed" | "nats" | "probes" | "settings">,
): Controller {
  const { api, clock, config, health, installed, nats, probes, settings } = ports;
  const [replica, leases, leaseMs] = [
    settings.replica ?? hostname(),
    leasesIn(config.namespace),
    config.intervals.lease,
  ];
  let connection: Connection | undefined;
  // Another row stops the process if it could never connect.
  nats?.then((it) => (connection = it)).catch(() => undefined);
  let renewedAt: number | undefined;
  // Once the Lease is written, trouble with Leases alone must not take every replica out of service. But one that has
  // lost its watch as well may be missing a removal.
  probes.readyOnlyIf(
    () => renewedAt !== undefined && (clock.monotonic() - renewedAt < leaseMs || installed.secrets.isWatching),
  );

  const controller = defineController({
    name: "replica-lease",
    watches: [installed, health],
    resyncMs: leaseMs / 4,
    warning: "cannot renew this replica's Lease",
    desired(now) {
      if (!installed.current) return undefined;
      const { version: loaded, rejected } = installed.current;
      const { registered, editors = [], ...rest } = health.current ?? {};
      const progress: ReplicaProgress = {
        version: 1,
        loaded,
        rejected: rejected.length > maxRejected ? "all" : rejected,
        registered,
        natsConnected: nats && (connection?.isUp ?? false),
        health: { releases: [manifest.version], editors, ...rest },
      };
      // It is dated by this machine's clock, which is how `doctor` finds one that is wrong.
      return draftLease(replica, progress, leaseMs, now + (api.clock.aheadMs ?? 0));
    },
    async apply(lease) {
      const startedAt = clock.monotonic();
      await api.apply(leases, lease, leaseMs / 3);
      renewedAt = startedAt;
    },
  });
  // A Lease that cannot be deleted runs out by itself. One that was never written may be another process's.
  const finalize = async () => {
    if (renewedAt !== undefined) await api.delete(leases, leaseName(replica)).catch(() => undefined);
  };
  return { ...controller, finalize };
}
