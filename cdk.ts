// `hallpass/cdk`, for your own CDK app. It needs aws-cdk-lib and constructs.

export { readPipelineConfig } from "./cli/config/read.ts";
export { HallpassPipeline, type HallpassPipelineProps } from "./infra/aws/pipeline.ts";
export type { PipelineConfig } from "./schemas/config/pipeline-config.ts";
