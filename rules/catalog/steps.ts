import type { Author, Content, Entry, Rollout, Step } from "../../schemas/records/catalog.ts";
import { unique } from "../text/order.ts";
import { hashOf, namesIn, versionsIn } from "./candidates.ts";
import { nextDates } from "./next-entry.ts";
import { followedBy, inFirstWave, type Staging } from "./next-versions.ts";

// What can be done to a rollout. Each gives the next entry, or says why there is nothing to do.

/** A wave, with its groups and those of all before it. */
export type Promotion = { wave: number; groups: string[]; force?: boolean } | { wave: "all" };

const notRolling = "no version of it is rolling out";

/** Gives the newest candidate to more groups, or with `"all"` ends its rollout. It also ends a halt. */
export function promoted(entry: Entry, to: Promotion, author: Author): Entry | string {
  const [earlier, newest] = [entry.candidates?.slice(0, -1) ?? [], entry.candidates?.at(-1)];
  if (!newest) return notRolling;
  const { content } = newest;
  if (to.wave === "all") return after(entry, { content }, "promoted", author);
  const [groups, forced] = [unique([...newest.groups, ...to.groups]), newest.forced || to.force || undefined];
  const candidates = followedBy(earlier, { content, groups, wave: to.wave, forced });
  return after(entry, { content: entry.content, candidates }, "promoted", author);
}

export function halted(entry: Entry, author: Author): Entry | string {
  const [earlier, newest] = [entry.candidates?.slice(0, -1) ?? [], entry.candidates?.at(-1)];
  if (!newest) return notRolling;
  if (newest.halt) return "its rollout is halted already";
  return after(entry, { ...entry, candidates: [...earlier, { ...newest, halt: author }] }, "halted", author);
}

export interface Undoing extends Pick<Staging, "firstWave"> {
  /** The version that the present one displaced. */
  earlier: Content | undefined;
  force?: boolean;
}

/**
 * Takes every wave back to the version that last went through them all, or if none is rolling out, to the earlier one.
 * As with kubectl, a second undo brings back what the first took away. That goes through the waves again.
 */
export function undone(entry: Entry, { earlier, firstWave, force }: Undoing, author: Author): Entry | string {
  // `rollout status || rollout undo` must not take back a good version for the sake of an upload that changed nothing.
  if (entry.refusal && !force)
    return "its newest upload was refused, and so changed nothing. To take back the version before that, add --force";
  const newest = versionsIn(entry).at(-1);
  if (entry.candidates) {
    const next = after(entry, { content: entry.content, undone: newest?.upload }, "undone", author);
    const names = namesIn(versionsIn(entry));
    return entry.content ? next : { ...next, removal: { generation: next.generation, reason: "deleted", names } };
  }
  if (!earlier) return "no earlier version of it is on record. Upload the version that you want";
  if (!entry.undone) return after(entry, { content: earlier, undone: newest?.upload }, "undone", author);
  const content = { ...earlier, upload: entry.undone };
  const again = firstWave ? inFirstWave(entry, content, firstWave) : { content };
  return again ? after(entry, again, "undone", author) : "the two versions are too large to roll out in waves";
}

/** Lets the spent signatures of a refused upload count again, for this file. */
export function restored(entry: Entry, author: Author): Entry | string {
  const replayed = entry.refusal?.replayed;
  if (!replayed) return "its newest upload was not refused as a replay. Upload the old version, with its signatures";
  const signatures = entry.signatures?.map((it) => (replayed.includes(it.id) ? { ...it, accepted: true } : it));
  return after({ ...entry, signatures }, entry, "restored", author);
}

/** The version that an undo of `next` should bring back, if that has changed. */
export function displacedBy(previous: Entry | undefined, next: Entry): Content | undefined {
  if (!previous || previous.trust !== next.trust || standingOf(previous) === standingOf(next)) return undefined;
  if (next.undone) return versionsIn(previous).find((it) => hashOf(it) === next.undone?.sha256);
  return next.content && hashOf(previous.content) !== hashOf(next.content) ? previous.content : undefined;
}

/** An earlier version counts only while this stays the same. So one that was undone cannot later skip the waves. */
export function standingOf({ content, undone }: Entry): string {
  return [hashOf(content), undone?.sha256].join(" ");
}

function after(entry: Entry, { content, candidates, undone }: Rollout, action: Step["action"], author: Author): Entry {
  const dates = nextDates(entry, author.at);
  return { ...entry, ...dates, content, candidates, undone, step: { action, generation: dates.generation, ...author } };
}
