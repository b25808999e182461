import { setMaxListeners } from "node:events";
import type { Log } from "../../clients/logs/log.ts";
import { aborted, pause } from "../../clients/pause.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { NodeAgentConfig } from "../../schemas/node-config.ts";
import { unitMs } from "../../schemas/time.ts";
import { cgroupFolder } from "./cgroup-root.ts";
import { Gateway } from "./gateway.ts";
import { runInventory } from "./inventory/inventory.ts";

/** Observes what both its own configuration and its gateway allow, until the signal aborts. */
export async function runNodeAgent(config: NodeAgentConfig, log: Log, signal: AbortSignal): Promise<void> {
  if (process.platform !== "linux") throw new HallpassError("unavailable", "The node agent runs only on Linux.");
  const root = config.cgroupRoot === undefined ? undefined : cgroupFolder(config.cgroupRoot);
  log.info({ may: config.may, cgroupRoot: root }, "the node agent has started");
  const { scan, tracePods, traceHost } = config.may;
  if (!scan && !tracePods && !traceHost) {
    log.warn("its configuration lets it do nothing. Set may.scan or may.tracePods");
    while (!signal.aborted) await pause(unitMs.h, signal);
    return;
  }

  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  void aborted(signal).then(() => ending.abort());
  const context = [config, root, new Gateway(config, ending.signal), log, ending.signal] as const;
  // A node that only scans does not pay for tracing's memory.
  const tracing =
    (tracePods || traceHost) && import("./tracing/tracing.ts").then(({ runTracing }) => runTracing(...context));
  await Promise.all([scan && runInventory(...context), tracing]).finally(() => ending.abort());
}
