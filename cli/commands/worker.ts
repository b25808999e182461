import { createLog } from "../../clients/logs/log.ts";
import { runWorker } from "../../functions/hosts/worker.ts";
import { readPipelineConfig } from "../io/config.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { untilInterrupted } from "../io/interruption.ts";

export async function worker(options: { config: string }): Promise<ExitStatus> {
  const config = await readPipelineConfig(options.config);
  return untilInterrupted((signal) => runWorker(config, createLog("worker"), signal));
}
