import * as z from "zod";
import { clusterAgentConfig } from "../config/agent-config.ts";
import { nodeAgentConfig } from "../config/node-config.ts";
import { pipelineConfig } from "../config/pipeline-config.ts";
import { workloadAllowlist } from "../documents/allowlist.ts";
import { cdi } from "../documents/cdi.ts";
import { allowlistSynchronizer } from "../documents/synchronizer.ts";
import { tracingPolicy } from "../documents/tracing-policy.ts";
import { hallpassEvent } from "../messages/events.ts";
import { diffOutput } from "./diff.ts";
import { diagnosis } from "./doctor.ts";
import { fleetReview } from "./review.ts";
import { fleetStatus, pastStatus } from "./status.ts";

export type JsonSchemaName = keyof ReturnType<typeof jsonSchemas>;

/** JSON Schemas, draft 7, which editors know best. They give a file's shape, and `verify` checks more than that. */
export function jsonSchemas() {
  const of = (schema: z.ZodType): Record<string, unknown> => ({
    ...z.toJSONSchema(schema, { io: "input", target: "draft-7" }),
  });
  return {
    "workload-allowlist": of(workloadAllowlist),
    "allowlist-synchronizer": of(allowlistSynchronizer),
    "cdi-spec": of(cdi().spec),
    "tracing-policy": of(tracingPolicy()),
    "pipeline-config": of(pipelineConfig),
    "agent-config": of(clusterAgentConfig),
    "node-config": of(nodeAgentConfig),
    event: of(hallpassEvent),
    diff: of(diffOutput),
    doctor: of(diagnosis),
    review: of(fleetReview),
    status: of(fleetStatus),
    "past-status": of(pastStatus),
  };
}
