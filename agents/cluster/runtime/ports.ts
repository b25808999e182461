import type { RunnerPorts } from "../../../clients/control/controller.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import type { WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import type { Connection } from "../../../clients/nats/connection.ts";
import type { Keyring } from "../../../rules/catalog/keys.ts";
import type { ClusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import type { Probes } from "./probes.ts";
import type { Sender } from "./sender.ts";

/** The process's ways to the outside. Each row of the table picks those that it uses. */
export interface Ports extends RunnerPorts {
  config: ClusterAgentConfig;
  root: Keyring;
  api: KubeApi;
  /** It resolves when NATS first answers, which nothing but sync waits for. */
  nats: Promise<Connection> | undefined;
  /** Absent if the cluster sends no reports. */
  sender: Sender | undefined;
  probes: Probes;
  /** The process has been told to stop, and admission is draining. `signal` aborts after that. */
  stopping: AbortSignal;
  /** Aborts `signal` at once. */
  shutDown(): void;
}

export type CachePorts = WatchPorts & Pick<Ports, "config">;
