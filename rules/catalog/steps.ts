import type { Content, Entry, Step } from "../../schemas/records/catalog.ts";
import { hashOf, namesIn, versionsIn } from "./candidates.ts";
import { nextDates } from "./next-entry.ts";
import { inFirstWave, isHalted, type Versions } from "./next-versions.ts";

// What can be done to a rollout. Each gives the next entry, or says why there is nothing to do.

export type Author = Pick<Step, "by" | "reason" | "at">;

const notRolling = "no version of it is rolling out";

/** Gives the newest candidate to every wave up to this one, or with `"all"` ends its rollout. It also ends a halt. */
export function promoted(entry: Entry, to: { wave: number | "all"; force?: boolean }, author: Author): Entry | string {
  const [newest, { wave }] = [entry.candidates?.at(-1), to];
  if (!newest) return notRolling;
  if (wave === "all") return after(entry, { content: newest.content }, "promoted", author);
  const earlier = entry.candidates?.filter((it) => it.wave > wave) ?? [];
  const candidates = [...earlier, { ...newest, wave, forced: newest.forced || to.force || undefined }];
  return after(entry, { content: entry.content, candidates }, "promoted", author);
}

export function halted(entry: Entry, author: Author): Entry | string {
  if (!entry.candidates) return notRolling;
  return isHalted(entry) ? "its rollout is halted already" : after(entry, entry, "halted", author);
}

/**
 * Takes every wave back to the version that last went through them all, or if none is rolling out, to `earlier`. As
 * with kubectl, a second undo brings back what the first took away. That goes through the waves again.
 */
export function undone(entry: Entry, earlier: Content | undefined, hasWaves: boolean, author: Author): Entry | string {
  const newest = versionsIn(entry).at(-1);
  if (entry.candidates) {
    const next = after(entry, { content: entry.content, undone: newest?.upload }, "undone", author);
    const names = namesIn(versionsIn(entry));
    return entry.content ? next : { ...next, removal: { generation: next.generation, reason: "deleted", names } };
  }
  if (!earlier) return "no earlier version of it is on record. Upload the version that you want";
  if (hashOf(earlier) !== entry.undone?.sha256)
    return after(entry, { content: earlier, undone: entry.undone ?? newest?.upload }, "undone", author);
  const content = { ...earlier, upload: entry.undone ?? earlier.upload };
  const versions = hasWaves ? inFirstWave(entry, content) : { content };
  return versions ? after(entry, versions, "undone", author) : "the two versions are too large to roll out in waves";
}

/** The version that an undo of `next` should bring back, if that has changed. */
export function displacedBy(previous: Entry | undefined, next: Entry): Content | undefined {
  if (!previous || previous.trust !== next.trust) return undefined;
  if (next.undone && previous.candidates && !next.candidates) return previous.candidates.at(-1)?.content;
  return next.content && hashOf(previous.content) !== hashOf(next.content) ? previous.content : undefined;
}

function after(entry: Entry, { content, candidates, undone }: Versions, action: Step["action"], author: Author): Entry {
  const dates = nextDates(entry, author.at);
  return { ...entry, ...dates, content, candidates, undone, step: { action, generation: dates.generation, ...author } };
}
