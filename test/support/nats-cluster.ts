import pMap from "p-map";
import { writeNatsAccounts } from "../../infra/local/services/nats-server.ts";
import { natsServerConfig } from "../../infra/nats/server-config.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { findProgram, type Program } from "../../infra/programs/programs.ts";

/** Three servers, which may not have elected a leader yet. */
export async function startNatsCluster(workspace, program: Program = "nats-server-newest") {
  const { folder, processes } = workspace;
  const credentials = writeNatsAccounts(workspace);
  const servers = await pMap(
    ["nats1", "nats2", "nats3"],
    async (name) => ({ name, port: await freePort(), route: await freePort() }),
    { concurrency: 1 },
  );
  const routes = servers.map(({ route }) => `nats://${loopback}:${route}`);
  for (const { name, port, route } of servers) {
    const cluster = `server_name: ${name}\ncluster: { name: hallpass, listen: "${loopback}:${route}", routes: ${JSON.stringify(routes)} }\n`;
    const config = folder.write(
      `nats/${name}.conf`,
      natsServerConfig({ listen: `${loopback}:${port}`, storeDir: `nats/${name}` }) + cluster,
    );
    processes.start(name, {
      command: await findProgram(program, workspace),
      args: ["--config", config],
      cwd: folder.root,
    });
    await processes.waitUntil(name, () => isListening(port));
  }
  const placed = servers.map((it) => ({ ...it, url: `nats://${loopback}:${it.port}` }));
  return { nats: { ...credentials, url: placed.map(({ url }) => url).join() }, servers: placed };
}
