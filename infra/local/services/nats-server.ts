import { createUserSeed, publicKeyOfSeed } from "../../../clients/nats/credentials.ts";
import { createPassword } from "../../keys/generate.ts";
import { type NatsUsers, natsAccounts } from "../../nats/accounts.ts";
import { natsServerConfig } from "../../nats/server-config.ts";
import { layout } from "../../operator/layout.ts";
import { freePort, isListening, loopback } from "../../processes/ports.ts";
import { findProgram } from "../../programs/programs.ts";
import { localCluster, type Workspace } from "../workspace/workspace.ts";

export interface LocalNats {
  url: string;
  /** Files. */
  pipelineCredentials: string;
  clusterCredentials: string;
  observerCredentials: string;
  notifierPassword: string;
}

/** Starts NATS with the same accounts as a real installation has. */
export async function startNats(workspace: Workspace, moreClusters: NatsUsers["clusters"] = []): Promise<LocalNats> {
  const { folder, processes, progress, signal } = workspace;
  const command = await findProgram("nats-server", workspace);
  progress("Starting NATS…");
  const [port, credentials] = [await freePort(), writeNatsAccounts(workspace, moreClusters)];
  const config = natsServerConfig({ listen: `${loopback}:${port}`, storeDir: "nats" });
  processes.start("nats", { command, args: ["--config", folder.write(layout.serverConfig, config)], cwd: folder.root });
  await processes.waitUntil("nats", () => isListening(port), signal);
  return { url: `nats://${loopback}:${port}`, ...credentials };
}

export function writeNatsAccounts(
  { folder }: Workspace,
  moreClusters: NatsUsers["clusters"] = [],
): Omit<LocalNats, "url"> {
  const user = (name: string) => publicKeyOfSeed(folder.keep(`nats/${name}.nk`, createUserSeed));
  const notifierPassword = folder.keep(layout.notifierPassword, createPassword);
  const clusters = [{ name: localCluster, nkey: user("cluster") }, ...moreClusters];
  folder.write(
    layout.accounts,
    natsAccounts({ pipeline: user("pipeline"), observer: user("observer"), clusters, notifierPassword }),
  );
  return {
    pipelineCredentials: folder.path(layout.pipelineCredentials),
    clusterCredentials: folder.path("nats/cluster.nk"),
    observerCredentials: folder.path(layout.observerCredentials),
    notifierPassword,
  };
}
