import type { KubeApi } from "../../clients/kubernetes/api.ts";
import type { Log } from "../../clients/logs/log.ts";
import type { Keyring } from "../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../schemas/agent-config.ts";

/** What every role starts from. Roles share nothing else, and meet only in the API server. */
export interface AgentContext {
  config: ClusterAgentConfig;
  root: Keyring;
  api: KubeApi;
  log: Log;
  signal: AbortSignal;
}
