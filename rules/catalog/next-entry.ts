import { isDeepStrictEqual } from "node:util";
import { type Content, type Entry, type Refusal, type Verdict, writtenAt } from "../../schemas/records/catalog.ts";
import { withoutUnset } from "../documents/values.ts";

/** Time is the floor, so that generations still rise after NATS has lost everything. */
export function nextGeneration(previous: { generation: number } | undefined, now: number, floor = 0): number {
  return Math.max((previous?.generation ?? 0) + 1, now, floor);
}

function nextDates(previous: Entry | undefined, now: number, floor = 0): Pick<Entry, "generation" | "writtenAt"> {
  const generation = nextGeneration(previous, now, floor);
  return { generation, writtenAt: generation === now ? undefined : now };
}

/** The version of the file that an entry or a verdict describes. None means that the file does not exist. */
export function describedVersion({ content, refusal }: Pick<Entry, "content" | "refusal">): string | undefined {
  return (refusal ?? content)?.upload.version;
}

/** The entry that follows from a verdict. A refusal keeps the last good version, for as long as that is trusted. */
export function nextEntry(previous: Entry | undefined, verdict: Verdict, now: number, floor = 0): Entry {
  const { source, path, trust, refusal } = verdict;
  const { generation, writtenAt } = nextDates(previous, now, floor);
  const content = refusal ? lastGood(previous, verdict) : verdict.content;

  const names = previous?.content?.documents.map(({ name }) => name) ?? [];
  let removal = previous?.removal;
  if (!content && !refusal && (!previous || describedVersion(previous) !== undefined)) {
    removal = { generation, reason: "deleted", names, emptied: verdict.emptied };
  } else if (!content && previous?.content) {
    removal = { generation, reason: "untrusted", names };
  }
  return { source, path, generation, writtenAt, trust, content, refusal, removal };
}

/** An entry without its content, whose key has been withdrawn. Its old trust hash stays, so it is still verified again. */
export function withoutContent(entry: Entry, now: number): Entry {
  const { generation, writtenAt } = nextDates(entry, now);
  const names = entry.content?.documents.map(({ name }) => name) ?? [];
  return { ...entry, generation, writtenAt, content: undefined, removal: { generation, reason: "untrusted", names } };
}

/** The same word on a file, at a generation that clusters will obey. */
export function reissued(entry: Entry, now: number, floor: number): Entry {
  const dates = nextDates(entry, now, floor);
  // Without content, the removal must withdraw whatever a cluster has kept from below the floor.
  const removal = entry.removal && !entry.content ? { ...entry.removal, generation: dates.generation } : entry.removal;
  return { ...entry, ...dates, removal };
}

function lastGood(previous: Entry | undefined, verdict: Verdict): Content | undefined {
  if (previous?.trust === verdict.trust) return previous.content;
  return previous?.content?.upload.sha256 === verdict.content?.upload.sha256 ? verdict.content : undefined;
}

/** Whether two entries differ in nothing but when they were made. */
export function isSameEntry(a: Entry, b: Entry): boolean {
  const undated = (part?: Content | Refusal) => part && { ...part, upload: { ...part.upload, checkedAt: undefined } };
  const gist = (entry: Entry) =>
    withoutUnset({
      ...entry,
      generation: undefined,
      writtenAt: undefined,
      content: undated(entry.content),
      refusal: undated(entry.refusal),
    });
  return isDeepStrictEqual(gist(a), gist(b));
}

const maxRecheckMs = 6 * 60 * 60 * 1000;

/** Whether a provisional verdict is to be made again in this period: in the 1st, 2nd, 4th and so on, and every 6 hours. */
export function isRecheckDue(entry: Entry, now: number, periodMs: number): boolean {
  if (!(entry.refusal ?? entry.content)?.upload.provisional) return false;
  const period = Math.floor((now - writtenAt(entry)) / periodMs);
  return period > 0 && (Number.isInteger(Math.log2(period)) || period % Math.ceil(maxRecheckMs / periodMs) === 0);
}
