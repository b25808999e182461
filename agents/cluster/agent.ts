import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { systemClock } from "../../clients/control/clock.ts";
import { aborted } from "../../clients/control/signals.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { timingOf } from "../../clients/kubernetes/election.ts";
import type { Log } from "../../clients/logs/log.ts";
import { Metrics } from "../../clients/metrics/metrics.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { rootKeyring, signerFrom } from "../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../schemas/config/agent-config.ts";
import type { AgentRole } from "../../schemas/config/agent-roles.ts";
import { connectAs } from "./runtime/nats.ts";
import { Probes } from "./runtime/probes.ts";
import { runRows } from "./runtime/rows.ts";
import { Sender } from "./runtime/sender.ts";
import { withSharedCaches } from "./state/shared.ts";
import { table } from "./table.ts";

/** Runs some of the roles that have a section in the configuration, until the signal aborts or one of them cannot go on. */
export async function runClusterAgent(
  config: ClusterAgentConfig,
  roles: readonly AgentRole[],
  log: Log,
  stopping: AbortSignal,
): Promise<void> {
  const { cluster, rootKey, reportKey } = config;
  const root = rootKeyring(await readFile(rootKey, "utf8"), rootKey);
  const signer = reportKey && signerFrom(await readFile(reportKey, "utf8"), reportKey);
  const api = new KubeApi(config.kubernetes);
  // Replicas take over each other's holds and grace periods, so they all go by one clock.
  const clock = { ...systemClock, now: api.clock.now };
  const probes = new Probes(new Metrics().withProcess());
  const { metrics } = probes;
  const countRun = metrics.counter("controller_runs_total", "Runs of each controller and reporter.", [
    "controller",
    "result",
  ]);

  const ending = new AbortController();
  const [{ signal }, shutDown] = [ending, () => ending.abort()];
  setMaxListeners(0, signal);
  probes.readyOnlyIf(() => !stopping.aborted);
  // The API server goes on sending reviews until it has seen that this replica is no longer ready.
  const drainMs = roles.includes("admission") ? (config.admission?.drain ?? 0) : 0;
  void aborted(stopping)
    .then(() => clock.sleep(drainMs, signal))
    .then(shutDown);
  // An API server that has gone silent must not hold up the end. Giving up the Leases gets as long as a renewal does.
  void aborted(signal).then(() => setTimeout(() => api.close(), timingOf(config.intervals.lease).timeoutMs).unref());

  const nats =
    (roles.includes("sync") || signer) && config.nats ? connectAs(cluster, config.nats, log, signal) : undefined;
  const sender = nats && signer ? new Sender({ cluster, signer, bus: nats.then(jetStreamBus), clock }) : undefined;
  const ports = { config, root, api, nats, sender, clock, log, probes, countRun, stopping, signal, shutDown };
  try {
    await runRows(table, withSharedCaches(ports, roles));
  } finally {
    shutDown();
    api.close();
    await (await nats?.catch(() => undefined))?.close();
  }
}
