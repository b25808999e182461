import { randomBytes } from "node:crypto";
import { createUserSeed, publicKeyOfSeed } from "../../clients/nats/credentials.ts";
import { natsServerConfig } from "../nats/server-config.ts";
import { freePort, isListening, loopback } from "./ports.ts";
import { findProgram } from "./programs.ts";
import { localCluster, type Site } from "./site.ts";

export interface LocalNats {
  url: string;
  /** Files. */
  pipelineCredentials: string;
  clusterCredentials: string;
  notifierPassword: string;
}

/** Starts NATS with the same accounts as a real installation has. */
export async function startNats(site: Site): Promise<LocalNats> {
  const { folder, processes, progress, signal } = site;
  const command = await findProgram("nats-server", site);
  progress("Starting NATS…");

  const port = await freePort();
  const user = (name: string) => publicKeyOfSeed(folder.keep(`nats/${name}.nk`, createUserSeed));
  const notifierPassword = folder.keep("nats/notifier.password", () => randomBytes(24).toString("hex"));
  const config = natsServerConfig({
    listen: `${loopback}:${port}`,
    storeDir: "nats",
    pipeline: user("pipeline"),
    clusters: [{ name: localCluster, nkey: user("cluster") }],
    notifierPassword,
  });
  processes.start("nats", { command, args: ["--config", folder.write("nats/server.conf", config)], cwd: folder.root });
  await processes.waitUntil("nats", () => isListening(port), signal);

  return {
    url: `nats://${loopback}:${port}`,
    pipelineCredentials: folder.path("nats/pipeline.nk"),
    clusterCredentials: folder.path("nats/cluster.nk"),
    notifierPassword,
  };
}
