import "../io/short-run.ts";
import { runNodeAgent } from "../../agents/node/agent.ts";
import type { ConfigWatcher } from "../../agents/node/identity/identity.ts";
import { createLog } from "../../clients/logs/log.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { untilInterrupted } from "../io/interruption.ts";
import { nodeConfigWatcher, readNodeConfig } from "../io/node-config.ts";

export async function agentNode(options: { config: string; cgroupRoot?: string }): Promise<ExitStatus> {
  const config = await readNodeConfig(options.config);
  const cgroupRoot = options.cgroupRoot ?? config.cgroupRoot;
  const log = createLog("node-agent");
  const watch: ConfigWatcher = (onChange) => nodeConfigWatcher(options.config, onChange, log);
  const status = await untilInterrupted((signal) => runNodeAgent({ ...config, cgroupRoot }, watch, log, signal));
  // A read that a file system never answers would keep the process alive.
  setTimeout(() => process.exit(status), 1000).unref();
  return status;
}
