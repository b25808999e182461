import { Gateway } from "../runtime/gateway.ts";
import { type Credential, httpsClient } from "../runtime/https.ts";
import { apiServer } from "./api-server.ts";
import { machineCertificate } from "./certificate.ts";
import { enrol } from "./enrolment.ts";
import type { MachinePorts } from "./identity.ts";

export { certificateController } from "./certificate.ts";
export { heartbeatController } from "./heartbeat.ts";

export async function setUp({ settings, config, clock, log, signal }: MachinePorts) {
  const client = httpsClient(settings.apiServer, signal);
  const request = (machine: string, as: () => Credential) =>
    enrol({ ...settings, machine }, { api: apiServer(client, as), clock, log, signal });
  const certificate = machineCertificate(settings, { request, clock, log, signal });
  const gateway = new Gateway(config.gateway, certificate.credential, signal);
  return { certificate, api: apiServer(client, certificate.credential), gateway };
}
