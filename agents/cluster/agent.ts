import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import type { Log } from "../../clients/logs/log.ts";
import { Metrics } from "../../clients/metrics/metrics.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import { aborted, pause } from "../../clients/pause.ts";
import { rootKeyring, signerFrom } from "../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../schemas/agent-config.ts";
import type { AgentRole } from "../../schemas/agent-roles.ts";
import { runAdmission } from "./admission/role.ts";
import { runAuthorizer } from "./authorizer/role.ts";
import { runGateway } from "./gateway/role.ts";
import { Probes } from "./probes.ts";
import { createSender } from "./reports/sender.ts";
import { EnforcedWorkloads } from "./state/enforced-workloads.ts";
import { InstalledWatch } from "./state/installed-watch.ts";
import { Pods } from "./state/pods.ts";
import { connectAs } from "./sync/follower.ts";
import { runSync } from "./sync/role.ts";

/** Runs some of the roles that have a section in the configuration, until the signal aborts or one of them cannot go on. */
export async function runClusterAgent(
  config: ClusterAgentConfig,
  roles: readonly AgentRole[],
  log: Log,
  stop: AbortSignal,
): Promise<void> {
  const settingsOf = <Role extends AgentRole>(role: Role) => (roles.includes(role) ? config[role] : undefined);
  const [admission, sync, gateway] = [settingsOf("admission"), settingsOf("sync"), settingsOf("gateway")];
  const authorizer = settingsOf("authorizer");
  const root = rootKeyring(await readFile(config.rootKey, "utf8"), config.rootKey);
  const signer = config.reportKey && signerFrom(await readFile(config.reportKey, "utf8"), config.reportKey);
  const api = new KubeApi(config.kubernetes);
  const probes = new Probes(new Metrics().withProcess());
  probes.readyOnlyIf(() => !stop.aborted);
  const ending = endingAfter(stop, admission?.drain ?? 0);
  const { signal } = ending;
  // An API server that has gone silent must not hold up the end. Giving up the Leases gets as long as a renewal does.
  signal.addEventListener("abort", () => setTimeout(() => api.close(), config.intervals.lease / 5).unref());

  const nats = config.nats && (sync ?? signer) ? connectAs(config.cluster, config.nats, log, signal) : undefined;
  const send = nats && signer ? createSender(nats, signer) : undefined;
  const pods = new Pods({ config, api, log, signal }, gateway !== undefined);
  const installed = new InstalledWatch({ config, root, api, log, signal });
  const enforced = new EnforcedWorkloads({ config, api, log, signal });
  const context = { config, root, api, pods, installed, enforced, nats, send, log, probes, stopping: stop, signal };
  const parts = [
    (admission ?? sync ?? gateway) && pods.run(),
    (admission ?? gateway) && installed.run(),
    (admission ?? sync) && enforced.run(),
    admission && runAdmission(admission, context),
    sync && runSync(sync, context),
    gateway && runGateway(gateway, context),
    authorizer && runAuthorizer(authorizer, context),
    config.metrics && probes.serve(config.metrics).then((close) => aborted(signal).then(close)),
    nats && watchNats(nats, probes.metrics),
  ];
  try {
    await Promise.all(parts);
  } finally {
    ending.abort();
    await Promise.allSettled(parts);
    api.close();
    await nats?.then(
      (connection) => connection.close(),
      () => undefined,
    );
  }
}

async function watchNats(connecting: Promise<Connection>, metrics: Metrics): Promise<void> {
  let connection: Connection | undefined;
  metrics.gauge("nats_connected", "Whether it is connected to NATS.", () => Number(connection?.isUp ?? false));
  connection = await connecting;
}

/** The API server goes on sending reviews until it has seen that this replica is no longer ready. */
function endingAfter(stop: AbortSignal, drainMs: number): AbortController {
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  void aborted(stop)
    .then(() => pause(drainMs, ending.signal))
    .then(() => ending.abort());
  return ending;
}
