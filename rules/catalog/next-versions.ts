import { limits } from "../../schemas/limits.ts";
import type { Content, Entry, Verdict } from "../../schemas/records/catalog.ts";
import { jsonBytes } from "../collections/lists.ts";
import { hashOf, namesIn } from "./candidates.ts";

/** The part of an entry that says which wave has which version. */
export type Versions = Pick<Entry, "content" | "candidates" | "undone" | "step">;

export interface Waves {
  hasWaves?: boolean;
  /** The hash of the version that every wave had before the file was lost. Its return is no new version. */
  lastStable?: string;
}

export function isHalted({ candidates, step }: Versions): boolean {
  return candidates !== undefined && step?.action === "halted";
}

/** Those of some versions that `keep` gives something for. */
export function mapVersions(versions: Versions, keep: (content: Content) => Content | undefined): Versions {
  const candidates = versions.candidates?.flatMap((it) => {
    const content = keep(it.content);
    return content ? { ...it, content } : [];
  });
  const { content, undone, step } = versions;
  return { content: content && keep(content), candidates: candidates?.length ? candidates : undefined, undone, step };
}

/** The versions that follow from a verdict. Those that were there stay for as long as they are trusted. */
export function nextVersions(
  previous: Entry | undefined,
  verdict: Verdict,
  { hasWaves, lastStable }: Waves,
): Versions & Pick<Entry, "refusal"> {
  const { content, refusal, reverified = [] } = verdict;
  if (!content && !refusal) return {};
  const kept = mapVersions(previous ?? {}, (old) => {
    if (previous?.trust === verdict.trust) return old;
    const again = [...(content ? [content] : []), ...reverified].find((it) => it.upload.sha256 === hashOf(old));
    return again && { ...again, documents: old.documents };
  });
  if (refusal || !content) return { ...kept, refusal };
  if (kept.undone?.sha256 === hashOf(content)) return { ...kept, undone: content.upload };

  const candidates = kept.candidates ?? [];
  const at = candidates.findIndex((it) => hashOf(it.content) === hashOf(content));
  const [same, isNewest] = [candidates[at], at === candidates.length - 1];
  if (same && (hasWaves || (isNewest && isHalted(kept)))) {
    const step = isNewest ? kept.step : undefined;
    return { content: kept.content, candidates: [...candidates.slice(0, at), { ...same, content }], step };
  }
  const isStable = (hashOf(kept.content) ?? lastStable) === hashOf(content);
  if (isStable || !hasWaves)
    return { content, step: isStable && !kept.candidates && !kept.undone ? kept.step : undefined };
  return inFirstWave(kept, content) ?? { ...kept, refusal: tooLarge(content) };
}

/** Later waves keep the candidates that they have, if there is room for those. Nothing, if there is none for this one. */
export function inFirstWave({ content, candidates = [] }: Versions, next: Content): Versions | undefined {
  return [candidates.filter(({ wave }) => wave > 0), []]
    .map((earlier) => ({ content, candidates: [...earlier, { content: next, wave: 0 }] }))
    .find((versions) => jsonBytes(versions) <= limits.rollingEntryBytes);
}

function tooLarge(content: Content): Entry["refusal"] {
  const problem = {
    message: "this version and the one that it replaces are together too large to roll out in waves",
    remedy: "Move some of its documents to another file.",
  };
  return { upload: content.upload, problems: [problem], names: namesIn([content]) };
}
