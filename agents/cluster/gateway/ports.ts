import type { GatewaySettings } from "../../../schemas/config/agent-config.ts";
import { gatewayObjects } from "../../../schemas/records/cluster-state.ts";
import type { Ports } from "../runtime/ports.ts";
import type { Certificates } from "../serving/certificates.ts";
import { certificatesFor } from "../serving/tls-server.ts";
import type { InstalledCache } from "../state/installed-cache.ts";
import { type OwnersOf, ownerFinder } from "../state/owners.ts";
import type { Pods } from "../state/pods.ts";
import type { ProcessPorts } from "../state/shared.ts";
import { ClientCertificates } from "./client-certificates.ts";
import { type EventQueue, eventQueue } from "./events.ts";
import { Inventory } from "./inventory.ts";
import { Nodes } from "./nodes.ts";
import { ScopeIndex } from "./scope-index.ts";
import { TracingStatuses } from "./tracing-status.ts";

export interface GatewayPorts extends Ports {
  settings: GatewaySettings;
  pods: Pods;
  installed: InstalledCache;
  nodes: Nodes;
  scope: ScopeIndex;
  ownersOf: OwnersOf;
  certificates: Certificates;
  /** Without it, no caller is asked for a certificate. */
  clientCertificates: ClientCertificates | undefined;
  // What nodes have sent, for the reporters.
  inventory: Inventory;
  tracingStatuses: TracingStatuses;
  events: EventQueue;
}

export function gatewayPorts({ roles, shared, ...ports }: ProcessPorts): GatewayPorts | undefined {
  const settings = ports.config.gateway;
  if (!settings || !roles.includes("gateway")) return undefined;
  const [pods, installed, nodes] = [shared.pods(), shared.installed(), new Nodes(ports)];
  const [scope, ownersOf] = [new ScopeIndex(settings.scope, pods, ports), ownerFinder(ports.api, "stop short")];
  const caches = { ...ports, settings, pods, installed, nodes, scope, ownersOf };
  return {
    ...caches,
    certificates: certificatesFor(settings, gatewayObjects.secret, ports),
    clientCertificates: settings.machines && new ClientCertificates(settings.machines, nodes, ports),
    inventory: new Inventory(caches),
    tracingStatuses: new TracingStatuses(nodes, ports.clock),
    events: eventQueue(),
  };
}
