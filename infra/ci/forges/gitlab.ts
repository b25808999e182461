import * as z from "zod";
import { gitlabComments } from "../../../clients/forges/comments.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { commitId } from "../git/commits.ts";
import type { Forge } from "./forge.ts";
import { readVariables } from "./variables.ts";

const variables = z.object({
  CI_MERGE_REQUEST_IID: z.coerce.number("run this job in a merge request's pipeline"),
  // In a fork's pipeline, CI_PROJECT_ID is the fork's.
  CI_MERGE_REQUEST_PROJECT_ID: z.coerce.number(),
  CI_API_V4_URL: z.url(),
  CI_COMMIT_SHA: commitId,
  CI_MERGE_REQUEST_DIFF_BASE_SHA: commitId.optional(),
  // Set only where the pipeline runs on a trial merge, of which this is the first parent.
  CI_MERGE_REQUEST_TARGET_BRANCH_SHA: commitId.optional(),
});

export function gitlab(env: NodeJS.ProcessEnv): Forge {
  const job = readVariables(variables, env);
  return {
    comments: gitlabComments(job.CI_API_V4_URL, job.CI_MERGE_REQUEST_PROJECT_ID, job.CI_MERGE_REQUEST_IID),
    maxCommentBytes: 1_000_000,
    tokenAdvice: "Set HALLPASS_TOKEN to an access token with the scope api. CI_JOB_TOKEN cannot post notes.",
    baseOf(checkedOut) {
      if (checkedOut !== job.CI_COMMIT_SHA)
        throw new HallpassError("usage", "The checkout is not the pipeline's commit. Leave it as the runner made it.");
      const base = job.CI_MERGE_REQUEST_TARGET_BRANCH_SHA ?? job.CI_MERGE_REQUEST_DIFF_BASE_SHA;
      if (!base) throw new HallpassError("unavailable", "GitLab names no base for this merge request. Push a change.");
      return base;
    },
    show: (report) => console.log(report(Number.POSITIVE_INFINITY)),
    warn: (message) => console.log(`warning: ${printable(message, 1000)}`),
  };
}
