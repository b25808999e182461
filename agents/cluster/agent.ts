import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import type { Log } from "../../clients/logs/log.ts";
import { rootKeyring, signerFrom } from "../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../schemas/agent-config.ts";
import { runAdmission } from "./admission/role.ts";
import { createSender } from "./reports/sender.ts";
import { connectAs } from "./sync/follower.ts";
import { runSync } from "./sync/role.ts";

const farewellMs = 2000;

/** Runs each role that has a section in the configuration, until the signal aborts or one of them cannot go on. */
export async function runClusterAgent(config: ClusterAgentConfig, log: Log, stop: AbortSignal): Promise<void> {
  const root = rootKeyring(await readFile(config.rootKey, "utf8"), config.rootKey);
  const signer = config.reportKey && signerFrom(await readFile(config.reportKey, "utf8"), config.reportKey);
  const api = new KubeApi(config.kubernetes);
  const ending = new AbortController();
  stop.addEventListener("abort", () => ending.abort());
  // An API server that has gone silent must not hold up the end.
  ending.signal.addEventListener("abort", () => setTimeout(() => api.close(), farewellMs).unref());
  if (stop.aborted) ending.abort();
  setMaxListeners(0, ending.signal);

  const { signal } = ending;
  const nats = config.nats && (config.sync ?? signer) ? connectAs(config.cluster, config.nats, log, signal) : undefined;
  const context = {
    config,
    root,
    api,
    nats,
    send: nats && signer ? createSender(nats, signer) : undefined,
    log,
    signal,
  };
  const roles = [
    config.admission && runAdmission(config.admission, context),
    config.sync && runSync(config.sync, context),
  ];
  try {
    await Promise.all([...roles, nats]);
  } finally {
    ending.abort();
    await Promise.allSettled(roles);
    api.close();
    await nats?.then(
      (connection) => connection.close(),
      () => undefined,
    );
  }
}
