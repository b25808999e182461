import type { ServerInfo } from "nats";
import { HallpassError } from "../../schemas/errors.ts";

/** The oldest on which simultaneous writes were seen to have one winner. */
const oldestClustered = "2.10.27";

/**
 * In a cluster of NATS 2.9, writes that expect the same revision of a key can all succeed. A stream of one replica is
 * spared, but it can be given more at any time. A client learns only the version of the server that it is connected to.
 */
export function refuseOldCluster(server: Pick<ServerInfo, "cluster" | "server_name" | "version"> | undefined): void {
  if (!server) throw new HallpassError("unavailable", "the connection to NATS is down");
  if (!server.cluster || isAtLeast(server.version, oldestClustered)) return;
  throw new HallpassError(
    "unavailable",
    `NATS server ${server.server_name} is version ${server.version} and in a cluster, where simultaneous writes may overwrite each other. Upgrade every server of the cluster to ${oldestClustered} or later.`,
  );
}

function isAtLeast(version: string, least: string): boolean {
  return /^\d+\.\d+\.\d+/.test(version) && version.localeCompare(least, "en", { numeric: true }) >= 0;
}
