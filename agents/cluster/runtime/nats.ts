import { type RunnerPorts, runController, type Source } from "../../../clients/control/controller.ts";
import type { Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { readGreeting } from "../../../clients/nats/greeting.ts";
import type { NatsSettings } from "../../../schemas/config/settings.ts";
import { inboxPrefix } from "../../../schemas/nats/subjects.ts";
import { unitMs } from "../../../schemas/time.ts";
import type { Ports } from "./ports.ts";

export function connectAs(cluster: string, nats: NatsSettings, log: Log, signal: AbortSignal): Promise<Connection> {
  return Connection.open(nats, { name: `hallpass cluster ${cluster}`, inboxPrefix: inboxPrefix(cluster), log, signal });
}

/** It fails, and so stops the process, if the settings could never connect. */
export async function natsConnection(ports: Pick<Ports, "nats" | "sender" | "probes"> & RunnerPorts): Promise<void> {
  const { nats, sender, probes } = ports;
  if (!nats) return;
  let connection: Connection | undefined;
  probes.metrics.gauge("nats_connected", "Whether it is connected to NATS.", () => Number(connection?.isUp ?? false));
  connection = await nats;
  connection.on("reconnect", () => sender?.emit("reconnect"));
  await watchCertificate(connection, ports);
}

/** A connection outlives a reload of its server, and would show the old certificate. So this asks on a new one. */
function watchCertificate(connection: Connection, ports: Pick<Ports, "probes"> & RunnerPorts): Promise<void> {
  let last: { server: string; expiresAt: number } | undefined;
  ports.probes.metrics.gauge(
    "nats_certificate_expiry_seconds",
    "The time left on the certificate of the NATS server that it is connected to.",
    () => (last ? { [last.server]: (last.expiresAt - ports.clock.now()) / 1000 } : {}),
    "server",
  );
  async function reconcile(): Promise<void> {
    const { nats, isUp } = connection;
    if (!isUp || !(nats.info?.tls_required || nats.info?.tls_available)) return;
    const server = nats.getServer();
    const { certificate } = await readGreeting(server, 5000);
    last = certificate && { server, expiresAt: Date.parse(certificate.validTo) };
  }
  const reconnections: Source = {
    on: (_, listener) => connection.on("reconnect", listener),
    off: (_, listener) => connection.off("reconnect", listener),
  };
  const schedule = {
    name: "nats-certificate",
    watches: [reconnections],
    resyncMs: 10 * unitMs.m,
    maxDelayMs: unitMs.m,
  };
  return runController({ ...schedule, warning: "cannot read NATS's certificate", reconcile }, ports);
}
