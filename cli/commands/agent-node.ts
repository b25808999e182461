import "../process/short-run.ts";
import { runNodeAgent } from "../../agents/node/agent.ts";
import type { ConfigWatcher } from "../../agents/node/identity/identity.ts";
import { createLog } from "../../clients/logs/log.ts";
import { nodeConfigWatcher, readNodeConfig } from "../config/node-config.ts";
import { untilInterrupted } from "../process/interruption.ts";

export async function agentNode(options: { config: string; cgroupRoot?: string }): Promise<void> {
  const config = await readNodeConfig(options.config);
  const cgroupRoot = options.cgroupRoot ?? config.cgroupRoot;
  const log = createLog("node-agent");
  const watch: ConfigWatcher = (onChange) => nodeConfigWatcher(options.config, onChange, log);
  await untilInterrupted((signal) => runNodeAgent({ ...config, cgroupRoot }, watch, log, signal));
  // A read that a file system never answers would keep the process alive.
  setTimeout(() => process.exit(), 1000).unref();
}
