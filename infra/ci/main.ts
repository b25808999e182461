// A pull request's check, as action.yml and gitlab.yml run it. Usage: node dist/pull-request.js github|gitlab
import { upsertComment } from "../../clients/forges/comments.ts";
import { printableLines } from "../../rules/text/printable.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import type { Forge } from "./forges/forge.ts";
import { github } from "./forges/github.ts";
import { gitlab } from "./forges/gitlab.ts";
import { markerOf, reportOf, statusOf } from "./report.ts";
import { review } from "./review.ts";

const forges = new Map(Object.entries({ github, gitlab }));

async function main(name = ""): Promise<number> {
  const token = process.env.HALLPASS_TOKEN?.trim();
  // The programs that read the pull request's files must not inherit it.
  delete process.env.HALLPASS_TOKEN;
  const forge = forges.get(name)?.(process.env);
  if (!forge) throw new HallpassError("usage", "Name the forge: github or gitlab.");

  const findings = await review(forge, process.env);
  forge.show((maxBytes) => reportOf(findings, maxBytes));
  const marker = `${markerOf(process.env)}\n`;
  await comment(forge, token, marker + reportOf(findings, forge.maxCommentBytes - marker.length));
  return statusOf(findings);
}

/** The verdict stands without a comment, since a fork's pull request gets no token that could post one. */
async function comment(forge: Forge, token: string | undefined, body: string): Promise<void> {
  try {
    if (!token) throw new HallpassError("usage", "There is no token.");
    await upsertComment(forge.comments, token, body);
  } catch (error) {
    forge.warn(
      `The report was not posted, so any earlier comment is out of date. ${messageOf(error)} ${forge.tokenAdvice}`,
    );
  }
}

process.exitCode = await main(process.argv[2]).catch((error) => {
  console.error(`hallpass: ${printableLines(messageOf(error))}`);
  return 2;
});
