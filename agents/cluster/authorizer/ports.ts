import type { AuthorizerSettings } from "../../../schemas/config/agent-config.ts";
import type { Ports } from "../runtime/ports.ts";
import { MountedCertificates } from "../serving/mounted.ts";
import { Machines } from "../state/machines.ts";
import type { ProcessPorts } from "../state/shared.ts";

export interface AuthorizerPorts extends Ports {
  settings: AuthorizerSettings;
  machines: Machines;
  certificates: MountedCertificates;
}

export function authorizerPorts(ports: ProcessPorts): AuthorizerPorts | undefined {
  const settings = ports.config.authorizer;
  if (!settings || !ports.roles.includes("authorizer")) return undefined;
  const certificates = new MountedCertificates(settings, ports);
  return { ...ports, settings, certificates, machines: new Machines(settings.machines, ports) };
}
