import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import * as z from "zod";
import { githubComments } from "../../../clients/forges/comments.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";
import { commitId, mergeBaseOf, parentsOf } from "../git/commits.ts";
import type { Forge } from "./forge.ts";
import { readVariables } from "./variables.ts";

const variables = z.object({
  // Under pull_request_target the checkout is the base itself, and a fork's files would meet a token that can write.
  GITHUB_EVENT_NAME: z.literal("pull_request", "run this action on the event pull_request, and no other"),
  GITHUB_EVENT_PATH: z.string(),
  GITHUB_API_URL: z.url(),
  GITHUB_GRAPHQL_URL: z.url(),
  GITHUB_REPOSITORY: z.string(),
  GITHUB_STEP_SUMMARY: z.string(),
});

const side = z.object({ sha: commitId });
const event = z.object({ pull_request: z.object({ number: z.number(), base: side, head: side }) });

export function github(env: NodeJS.ProcessEnv): Forge {
  const job = readVariables(variables, env);
  const { number, base, head } = event.parse(JSON.parse(readFileSync(job.GITHUB_EVENT_PATH, "utf8"))).pull_request;
  return {
    comments: githubComments(job.GITHUB_API_URL, job.GITHUB_GRAPHQL_URL, job.GITHUB_REPOSITORY, number),
    maxCommentBytes: 65_536,
    tokenAdvice: "The token needs pull-requests: write, which a fork's never has.",
    baseOf(checkedOut) {
      if (checkedOut === head.sha) return mergeBaseOf(base.sha, head.sha);
      // GitHub's trial merge is on the target's tip, which may be newer than the event's base.
      const [target, merged] = parentsOf(checkedOut);
      if (target && merged === head.sha) return target;
      throw new HallpassError(
        "usage",
        "The checkout is neither the pull request's head nor its merge commit. Use actions/checkout without a ref.",
      );
    },
    show(report) {
      // The runner obeys commands in a step's output, even in the middle of a line.
      const resume = randomUUID();
      console.log(`::stop-commands::${resume}\n${report(Number.POSITIVE_INFINITY)}\n::${resume}::`);
      appendFileSync(job.GITHUB_STEP_SUMMARY, report(MiB));
    },
    warn: (message) => console.log(`::warning::${printable(message, 1000)}`),
  };
}
