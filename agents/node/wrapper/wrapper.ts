import { wrapperSettings } from "../../../schemas/config/node-config.ts";
import type { CreateRequest } from "../../../schemas/messages/runtime-spec.ts";
import { Granter } from "../devices/granter.ts";
import type { JobPorts } from "../runtime/jobs.ts";

export { wrapperServer } from "./server.ts";

export async function setUp({ config, gateway, gate, clock }: JobPorts) {
  const { may, wrapper = wrapperSettings.parse({}) } = config;
  const granter = may.grantDevices ? new Granter({ ...config, ...wrapper, gateway, clock }) : undefined;
  const register = async (request: CreateRequest) => (may.tracePods ? gate.register(request) : undefined);
  return { path: wrapper.socket, register, granter };
}
