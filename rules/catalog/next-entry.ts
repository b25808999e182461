import { isDeepStrictEqual } from "node:util";
import {
  type Content,
  type Entry,
  type Refusal,
  type Rollout,
  type Upload,
  type Verdict,
  writtenAt,
} from "../../schemas/records/catalog.ts";
import type { SignerIds } from "../../schemas/records/signatures.ts";
import { withoutUnset } from "../documents/values.ts";
import { hashOf, namesIn, versionsIn } from "./candidates.ts";
import { mapVersions, nextVersions, type Staging } from "./next-versions.ts";

/** Time is the floor, so that generations still rise after NATS has lost everything. */
export function nextGeneration(previous: { generation: number } | undefined, now: number, floor = 0): number {
  return Math.max((previous?.generation ?? 0) + 1, now, floor);
}

export function nextDates(
  previous: Entry | undefined,
  now: number,
  floor = 0,
): Pick<Entry, "generation" | "writtenAt"> {
  const generation = nextGeneration(previous, now, floor);
  return { generation, writtenAt: generation === now ? undefined : now };
}

/** What is in the bucket, as far as an entry or a verdict knows. None means that the file does not exist. */
export function describedUpload(it: Rollout & Pick<Entry, "refusal">): Upload | undefined {
  return it.refusal?.upload ?? it.undone ?? versionsIn(it).at(-1)?.upload;
}

export function describedVersion(it: Rollout & Pick<Entry, "refusal">): string | undefined {
  return describedUpload(it)?.version;
}

/** The entry that follows from a verdict. A refusal keeps the last good version, for as long as that is trusted. */
export function nextEntry(
  previous: Entry | undefined,
  verdict: Verdict,
  now: number,
  { floor = 0, signers, ...staging }: { floor?: number; signers?: SignerIds } & Staging = {},
): Entry {
  const { source, path, trust, emptied } = verdict;
  const dates = nextDates(previous, now, floor);
  const versions = nextVersions(previous, verdict, staging);

  let removal = previous?.removal;
  if (!describedUpload(versions) && (!previous || describedUpload(previous))) {
    removal = { ...removalOf(previous, dates.generation), reason: "deleted", emptied };
  } else if (previous && versionsIn(previous).length > 0 && versionsIn(versions).length === 0) {
    removal = { ...removalOf(previous, dates.generation), reason: "untrusted", signers };
  }
  return { source, path, ...dates, trust, ...versions, removal };
}

/** An entry without the versions that a withdrawn signer approved. Its old trust hash stays, so it is still verified again. */
export function withoutSignedBy(entry: Entry, isWithdrawn: (content: Content) => boolean, now: number): Entry {
  const dates = nextDates(entry, now);
  const versions = mapVersions(entry, (content) => (isWithdrawn(content) ? undefined : content));
  const names = namesIn(versionsIn(entry).filter(isWithdrawn));
  return {
    ...entry,
    ...dates,
    ...versions,
    removal: { ...removalOf(entry, dates.generation), reason: "untrusted", names },
  };
}

function removalOf(previous: Entry | undefined, generation: number) {
  return {
    generation,
    names: namesIn(versionsIn(previous ?? {})),
    sha256: hashOf(previous?.content) ?? previous?.removal?.sha256,
  };
}

/** The same word on a file, at a generation that clusters will obey. */
export function reissued(entry: Entry, now: number, floor: number): Entry {
  const dates = nextDates(entry, now, floor);
  // Without content, the removal must withdraw whatever a cluster has kept from below the floor.
  const removal = entry.removal && !entry.content ? { ...entry.removal, generation: dates.generation } : entry.removal;
  return { ...entry, ...dates, removal };
}

/** Whether two entries differ in nothing but when they were made. */
export function isSameEntry(a: Entry, b: Entry): boolean {
  const undated = (part?: Content | Refusal) => part && { ...part, upload: { ...part.upload, checkedAt: undefined } };
  const gist = (entry: Entry) =>
    withoutUnset({
      ...entry,
      generation: undefined,
      writtenAt: undefined,
      diff: undefined,
      content: undated(entry.content),
      candidates: entry.candidates?.map((it) => ({ ...it, content: undated(it.content) })),
      undone: entry.undone?.version,
      refusal: undated(entry.refusal),
    });
  return isDeepStrictEqual(gist(a), gist(b));
}

const maxRecheckMs = 6 * 60 * 60 * 1000;

/** Whether a provisional verdict is to be made again in this period: in the 1st, 2nd, 4th and so on, and every 6 hours. */
export function isRecheckDue(entry: Entry, now: number, periodMs: number): boolean {
  if (!describedUpload(entry)?.provisional) return false;
  const period = Math.floor((now - writtenAt(entry)) / periodMs);
  return period > 0 && (Number.isInteger(Math.log2(period)) || period % Math.ceil(maxRecheckMs / periodMs) === 0);
}
