import type { Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import type { NatsSettings } from "../../../schemas/config/settings.ts";
import { inboxPrefix } from "../../../schemas/nats/subjects.ts";
import type { Ports } from "./ports.ts";

export function connectAs(cluster: string, nats: NatsSettings, log: Log, signal: AbortSignal): Promise<Connection> {
  return Connection.open(nats, { name: `hallpass cluster ${cluster}`, inboxPrefix: inboxPrefix(cluster), log, signal });
}

/** It fails, and so stops the process, if the settings could never connect. */
export async function natsConnection({
  nats,
  sender,
  probes,
}: Pick<Ports, "nats" | "sender" | "probes">): Promise<void> {
  if (!nats) return;
  let connection: Connection | undefined;
  probes.metrics.gauge("nats_connected", "Whether it is connected to NATS.", () => Number(connection?.isUp ?? false));
  connection = await nats;
  connection.on("reconnect", () => sender?.emit("reconnect"));
}
