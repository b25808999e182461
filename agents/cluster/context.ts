import type { KubeApi } from "../../clients/kubernetes/api.ts";
import type { Election } from "../../clients/kubernetes/election.ts";
import type { Log } from "../../clients/logs/log.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import type { Keyring } from "../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../schemas/agent-config.ts";
import type { Probes } from "./probes.ts";
import type { Sender } from "./reports/sender.ts";
import type { EnforcedWorkloads } from "./state/enforced-workloads.ts";
import type { InstalledWatch } from "./state/installed-watch.ts";
import type { Pods } from "./state/pods.ts";

/** What every role starts from. Roles share nothing else, and otherwise meet only in the API server. */
export interface AgentContext {
  config: ClusterAgentConfig;
  root: Keyring;
  api: KubeApi;
  pods: Pods;
  /** It runs only beside admission or the gateway. */
  installed: InstalledWatch;
  /** It runs only beside admission or sync. */
  enforced: EnforcedWorkloads;
  /** It resolves when NATS first answers, which nothing but sync waits for. */
  nats: Promise<Connection> | undefined;
  /** Absent if the cluster sends no reports. */
  send: Sender | undefined;
  log: Log;
  probes: Probes;
  /** The process has been told to stop, and admission is draining. */
  stopping: AbortSignal;
  signal: AbortSignal;
}

export function electionFor(name: string, { api, config, log, signal }: AgentContext): Election {
  return { api, namespace: config.namespace, name, leaseMs: config.intervals.lease, log, signal };
}
