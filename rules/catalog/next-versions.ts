import { limits } from "../../schemas/limits.ts";
import type { Candidate, Content, Entry, Rollout, Verdict } from "../../schemas/records/catalog.ts";
import { jsonBytes } from "../collections/lists.ts";
import { hashOf, namesIn, versionsIn } from "./candidates.ts";

export interface Staging {
  /** Its groups. A source with no waves has none. */
  firstWave?: string[];
  /** What the file's entry says, if that no longer verifies, as after a stolen key. */
  claimed?: Entry;
}

type Outcome = Rollout & Pick<Entry, "refusal" | "interrupted">;

/** Those of a rollout's versions that `keep` gives something for. */
export function mapVersions(rollout: Rollout, keep: (content: Content) => Content | undefined): Rollout {
  const candidates = rollout.candidates?.flatMap((it) => {
    const content = keep(it.content);
    return content ? { ...it, content } : [];
  });
  const { content, undone, step } = rollout;
  return { content: content && keep(content), candidates: candidates?.length ? candidates : undefined, undone, step };
}

/** The versions that follow from a verdict. */
export function nextVersions(previous: Entry | undefined, verdict: Verdict, { firstWave, claimed }: Staging): Outcome {
  const { content, refusal } = verdict;
  // Nothing that a claim holds is taken from it. It says only how far the bucket's own version had got.
  const kept = previous
    ? stillTrusted(previous, verdict)
    : mapVersions(resumed(claimed ?? {}, content), sameAs(content));
  const interrupted = previous?.trust === verdict.trust ? previous.interrupted : undefined;
  if (refusal) return { ...kept, refusal, interrupted };
  // A lost volume, or a deletion before a copy, must not end a halt or an undo.
  if (!content) return { interrupted: kept.candidates || kept.undone ? kept : interrupted };

  if (kept.undone?.sha256 === hashOf(content)) return { ...kept, undone: content.upload };
  const continued = backToCandidate(kept, content);
  if (continued && (firstWave || continued.candidates.at(-1)?.halt)) return continued;
  if ((hashOf(kept.content) ?? (previous ?? claimed)?.removal?.sha256) === hashOf(content))
    return { content, step: kept.candidates || kept.undone ? undefined : kept.step };
  if (!firstWave) return { content };
  return inFirstWave(kept, content, firstWave) ?? { ...kept, refusal: tooLarge(content) };
}

/** Under other trust settings, a version stays only if it has passed those too. */
function stillTrusted(previous: Entry, { trust, content, reverified = [] }: Verdict): Rollout {
  return mapVersions(resumed(previous, content), (old) => {
    if (previous.trust === trust) return old;
    const again = reverified.find((it) => it.upload.sha256 === hashOf(old));
    return sameAs(content)(old) ?? (again && { ...again, documents: old.documents });
  });
}

function sameAs(content: Content | undefined): (other: Content) => Content | undefined {
  return (other) => (hashOf(other) === hashOf(content) ? content : undefined);
}

function resumed({ interrupted, ...rollout }: Outcome, content: Content | undefined): Rollout {
  if (!interrupted || !content) return rollout;
  const last = interrupted.undone ?? versionsIn(interrupted).at(-1)?.upload;
  return last?.sha256 === hashOf(content) ? interrupted : rollout;
}

/** The bytes of a candidate go on from where that has got to, and the newer ones are dropped. */
function backToCandidate({ candidates = [], ...rest }: Rollout, content: Content) {
  const at = candidates.findIndex((it) => hashOf(it.content) === hashOf(content));
  const [same, step] = [candidates[at], at === candidates.length - 1 ? rest.step : undefined];
  return same && { content: rest.content, candidates: [...candidates.slice(0, at), { ...same, content }], step };
}

/** Later waves keep the candidates that they have, if there is room for those. Nothing, if there is none for this one. */
export function inFirstWave(
  { content, candidates = [] }: Rollout,
  next: Content,
  groups: string[],
): Rollout | undefined {
  return [candidates, []]
    .map((earlier) => ({ content, candidates: followedBy(earlier, { content: next, groups, wave: 0 }) }))
    .find((rollout) => jsonBytes(rollout) <= limits.rollingEntryBytes);
}

/** Without those that the newest has overtaken in every group. */
export function followedBy(earlier: Candidate[], newest: Candidate): Candidate[] {
  return [...earlier.filter(({ groups }) => groups.some((group) => !newest.groups.includes(group))), newest];
}

function tooLarge(content: Content): Entry["refusal"] {
  const problem = {
    message: "this version and the one that it replaces are together too large to roll out in waves",
    remedy: "Move some of its documents to another file.",
  };
  return { upload: content.upload, problems: [problem], names: namesIn([content]) };
}
