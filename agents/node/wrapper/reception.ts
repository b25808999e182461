import { wrapperSettings } from "../../../schemas/node-config.ts";
import type { Newcomer } from "../../../schemas/runtime-spec.ts";
import { Granter } from "../devices/granter.ts";
import type { JobContext } from "../jobs.ts";
import { serveWrapper } from "./server.ts";

export async function answerWrapper({ config, gateway, registrar, log, signal }: JobContext): Promise<void> {
  const { may, wrapper = wrapperSettings.parse({}) } = config;
  const granter = may.grantDevices ? new Granter(config, wrapper, gateway) : undefined;
  const register = async (newcomer: Newcomer) => (may.tracePods ? registrar.register(newcomer) : undefined);
  await serveWrapper(wrapper.socket, { register, granter }, log, signal);
}
