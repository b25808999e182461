import type { Server } from "node:https";
import { defineController, type RunnerPorts, runController } from "../../../clients/control/controller.ts";
import { listen } from "../../../clients/http-server.ts";
import type { KeyPairPem } from "../../../clients/tls/keys.ts";
import type { TlsServerSettings } from "../../../schemas/config/agent-config.ts";
import type { CachePorts, Ports } from "../runtime/ports.ts";
import { type Certificates, expiryOf } from "./certificates.ts";
import { MountedCertificates } from "./mounted.ts";
import { OwnCertificates } from "./own.ts";

export interface TlsPorts extends RunnerPorts, Pick<Ports, "probes"> {
  settings: { host?: string; port: number };
  certificates: Certificates;
}

/** The files that the settings name, or else certificates of its own in a Secret. */
export function certificatesFor(settings: TlsServerSettings, secret: string, ports: CachePorts): Certificates {
  const { certificate, key, ca, url, service, certificateLifetime: lifetimeMs } = settings;
  if (certificate && key) return new MountedCertificates({ certificate, key, ca }, ports);
  const host = url ? new URL(url).hostname.replace(/^\[|\]$/g, "") : `${service.name}.${ports.config.namespace}.svc`;
  return new OwnCertificates({ secret, host, lifetimeMs }, ports);
}

/**
 * Listens, and keeps the server's certificate up to date until the signal aborts. Connections that are open keep the one
 * that they began with. `clientCa` gives the authority of its callers' certificates, if it asks for any.
 */
export async function serveTls(
  role: string,
  server: Server,
  ports: TlsPorts,
  { clientCa, onServe }: { clientCa?(): string | undefined; onServe?(expiresAt: number): void } = {},
): Promise<void> {
  const { settings, certificates, probes, log } = ports;
  let served: { pair: KeyPairPem; ca: string | undefined } | undefined;
  probes.readyOnlyIf(() => served !== undefined);
  await listen(server, settings, role);
  log.info({ port: settings.port }, `${role} has started`);
  const controller = defineController({
    name: `${role}-tls`,
    watches: [certificates],
    resyncMs: 250,
    maxDelayMs: 250,
    warning: "cannot use the new certificate",
    desired(now) {
      const pair = certificates.toServe(now);
      return pair && { pair, ca: clientCa?.() };
    },
    apply({ pair, ca }) {
      if (pair.certificate === served?.pair.certificate && ca === served.ca) return;
      server.setSecureContext({ cert: pair.certificate, key: pair.key, ca });
      served = { pair, ca };
      onServe?.(expiryOf(pair));
      log.info({ expires: new Date(expiryOf(pair)).toISOString() }, "serving with a new certificate");
    },
  });
  await runController(controller, ports);
}
