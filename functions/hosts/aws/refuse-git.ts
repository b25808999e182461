import type { PipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../../schemas/errors.ts";

export function refuseGitSources({ sources }: PipelineConfig): void {
  const source = sources.find(({ git }) => git);
  if (!source) return;
  throw new HallpassError(
    "invalid",
    `The source ${source.name} is a Git repository, and a Lambda has no git program. Run hallpass worker in a container, on ECS or EKS, in place of this stack. Or have CI copy the folder to an S3 source.`,
  );
}
