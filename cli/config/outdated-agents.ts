import { dirname } from "node:path";
import { outdatedAgentFiles } from "../../infra/operator/cluster-files.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { shownPath } from "../files/read.ts";
import { warn } from "../output/print.ts";

/** An `agent.yaml` is never rewritten, so a new address of NATS does not reach it. `path` is the configuration's. */
export function warnOfOutdatedAgents(path: string, config: PipelineConfig): void {
  for (const file of outdatedAgentFiles(dirname(path), config))
    warn(`${shownPath(file)} has another NATS address. Correct it.`);
}
