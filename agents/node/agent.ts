import { setMaxListeners } from "node:events";
import type { Log } from "../../clients/logs/log.ts";
import { aborted, pause } from "../../clients/pause.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { NodeAgentConfig } from "../../schemas/node-config.ts";
import { wrapperSettings } from "../../schemas/node-config.ts";
import type { Newcomer } from "../../schemas/runtime-spec.ts";
import { unitMs } from "../../schemas/time.ts";
import { cgroupFolder } from "./cgroup-root.ts";
import { Gateway } from "./gateway.ts";
import { runInventory } from "./inventory/inventory.ts";
import { Registrar } from "./tracing/registrar.ts";

/** Observes what both its own configuration and its gateway allow, until the signal aborts. */
export async function runNodeAgent(config: NodeAgentConfig, log: Log, signal: AbortSignal): Promise<void> {
  if (process.platform !== "linux") throw new HallpassError("unavailable", "The node agent runs only on Linux.");
  const root = config.cgroupRoot === undefined ? undefined : cgroupFolder(config.cgroupRoot);
  log.info({ may: config.may, cgroupRoot: root }, "the node agent has started");
  const { scan, tracePods, traceHost, grantDevices } = config.may;
  if (!scan && !tracePods && !traceHost && !grantDevices) {
    log.warn("its configuration lets it do nothing. Set may.scan, may.tracePods or may.grantDevices");
    while (!signal.aborted) await pause(unitMs.h, signal);
    return;
  }

  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  void aborted(signal).then(() => ending.abort());
  const [gateway, registrar] = [new Gateway(config, ending.signal), new Registrar()];
  const context = [config, root, gateway, log, ending.signal] as const;
  // A node does not pay for the memory of what it does not do.
  const jobs = [
    scan && runInventory(...context),
    (tracePods || traceHost) &&
      import("./tracing/tracing.ts").then(({ runTracing }) => runTracing(...context, registrar)),
    (config.wrapper || grantDevices) && answerWrapper(config, gateway, registrar, log, ending.signal),
  ];
  await Promise.all(jobs).finally(() => ending.abort());
}

async function answerWrapper(
  config: NodeAgentConfig,
  gateway: Gateway,
  registrar: Registrar,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  const [{ serveWrapper }, { Granter }] = await Promise.all([
    import("./wrapper/server.ts"),
    import("./devices/granter.ts"),
  ]);
  const { may, wrapper: { socket, specFolders } = wrapperSettings.parse({}) } = config;
  const granter = may.grantDevices ? new Granter(config, specFolders, gateway) : undefined;
  const register = async (newcomer: Newcomer) => (may.tracePods ? registrar.register(newcomer) : undefined);
  await serveWrapper(socket, { register, granter }, log, signal);
}
