import type { GitSettings } from "../../../schemas/config/git.ts";
import { notifiedEveryMs, type SourceStatus } from "../../../schemas/records/state.ts";
import { toTheSecond } from "../../../schemas/time.ts";
import { pluralize } from "../../text/printable.ts";
import { fault, ok, sentence, skipped, span, unknown, type Verdict } from "./verdict.ts";
import { type Aged, isOverdue } from "./workers.ts";

/** A listing can find a change just before its notification comes. */
const graceMs = 3000;

export interface SourceFacts {
  status: Aged<SourceStatus> | undefined;
  everyMs: number;
  isFolder: boolean;
  git?: Pick<GitSettings, "pollEvery" | "webhookSecretFile">;
}

export function judgeBucket({ status, everyMs }: SourceFacts): Verdict {
  const { listing, error } = status?.value ?? {};
  if (error !== undefined)
    return fault(
      `The workers cannot read it: ${sentence(error)}`,
      "Check the source in the configuration, and that the workers may list it and read its files.",
    );
  const ageMs = status && listing && workersNow(status) - listing.startedAt;
  if (!listing || ageMs === undefined || isOverdue({ ageMs }, everyMs))
    return unknown("No worker has listed it lately.", "See the checks workers and functions.");
  return ok(`A worker listed ${pluralize(listing.files, "file")} ${span(ageMs)} ago.`);
}

const setUp = "Send the bucket's notifications of created and deleted objects to the pipeline.";
const bucketRemedies = {
  untried: "Run hallpass doctor --write-probe, or change a file and run this again.",
  unheard: `${setUp} Then run hallpass doctor --write-probe.`,
};
const webhookRemedies = {
  untried: "Push a commit, or have the Git server send a test delivery, and run this again.",
  unheard: "See the webhook's deliveries on the Git server, and check its URL and its secret.",
};

/** From the last change that anyone made. */
export function judgeNotifications({ status, isFolder, git }: SourceFacts): Verdict {
  // A change that is made while no worker runs goes unseen, which says nothing of the watch.
  if (isFolder) return skipped("A folder sends none. The workers watch it.");
  if (git && !git.webhookSecretFile)
    return skipped(`It has no webhook. The workers poll it every ${span(git.pollEvery)}.`);
  const remedies = git ? webhookRemedies : bucketRemedies;
  const { changed, notifiedAt } = status?.value ?? {};
  const isHeard = notifiedAt !== undefined && (!changed || notifiedAt + notifiedEveryMs >= changed.after);
  if (isHeard) return ok(`The last one came at ${toTheSecond(notifiedAt)}, and no later change is known.`);
  if (!status || !changed)
    return unknown("No file has changed yet, so nothing shows whether they arrive.", remedies.untried);
  if (workersNow(status) - changed.before < graceMs)
    return unknown("A file has just changed, and no notification has come yet.", "Run this again.");
  return fault(`None came for the change that reconcile found at ${toTheSecond(changed.before)}.`, remedies.unheard);
}

export function judgeProbe({
  hasArrived,
  waitedMs,
  isFolder,
}: {
  hasArrived: boolean;
  waitedMs: number;
  isFolder: boolean;
}): Verdict {
  if (hasArrived) return ok(`A worker heard of the probe within ${Math.ceil(waitedMs)} ms.`);
  return fault(
    `No worker heard of the probe in ${span(waitedMs)}.`,
    isFolder ? "Check that the workers have this very folder, on a file system that reports changes." : setUp,
  );
}

/** By the clock that wrote the record's times. The latest of them is as old as the record, or nearly. */
function workersNow({ value: { listing, changed, notifiedAt = 0 }, ageMs }: Aged<SourceStatus>): number {
  return Math.max(listing?.startedAt ?? 0, changed?.before ?? 0, notifiedAt) + ageMs;
}
