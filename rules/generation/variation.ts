import { RE2JS } from "re2js";
import { isPattern } from "../allowlist/patterns.ts";
import { redactedMark, secretPattern } from "../text/redaction.ts";

/** What varies between an operator's pods is a number, a hash or a generated suffix. The narrowest comes first. */
const idPatterns = [
  "[0-9]+",
  "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
  "[0-9a-f]{8,}",
  "[bcdfghjklmnpqrstvwxz2456789]{5,10}",
];
const idTests = idPatterns.map((pattern) => ({ pattern, test: new RegExp(`^(?:${pattern})$`) }));
const word = new RegExp(`(${idPatterns[1]?.replace("(-", "(?:-")}|[A-Za-z0-9]+)`);

/** A text and the pattern that stands for it and its like. */
export interface Variation {
  example: string;
  pattern: string;
}

/**
 * Finds the texts that differ from pod to pod only by ids. A word that is no id never becomes a pattern, so `/etc` and
 * `/var` do not make one that admits every folder.
 */
export function variationsAmong(pods: readonly ReadonlySet<string>[]): Map<string, Variation> {
  const kinds = new Map<string, Set<string>>();
  const ambiguous = new Set<string>();
  for (const texts of pods) {
    const own = new Set<string>();
    for (const text of texts) {
      const kind = JSON.stringify(text.split(word).map((part) => (isId(part) ? null : part)));
      // `data-0` beside `data-1` are two things, which one pattern would let a pod swap.
      if (own.has(kind)) ambiguous.add(kind);
      own.add(kind);
      kinds.set(kind, (kinds.get(kind) ?? new Set<string>()).add(text));
    }
  }
  const variations = new Map<string, Variation>();
  for (const [kind, texts] of kinds) {
    const [example = ""] = texts;
    const pattern = texts.size > 1 && !ambiguous.has(kind) ? patternFor([...texts]) : undefined;
    if (pattern) for (const text of texts) variations.set(text, { example, pattern });
  }
  return variations;
}

function patternFor(texts: string[]): string | undefined {
  const split = texts.map((text) => text.split(word));
  const parts = (split[0] ?? []).map((first, at) => {
    const seen = split.map((parts) => parts[at] ?? "");
    if (seen.every((part) => part === first)) return RE2JS.quote(first);
    return idTests.find(({ test }) => seen.every((part) => test.test(part)))?.pattern;
  });
  return parts.includes(undefined) ? undefined : `^${parts.join("")}$`;
}

/** Whether a text or a pattern has the mark of a redaction. */
export function isRedacted(listed: string): boolean {
  return listed.includes(redactedMark) || listed.includes(RE2JS.quote(redactedMark));
}

export function unredacted(listed: string): string {
  if (!isRedacted(listed)) return listed;
  return (isPattern(listed) ? listed : `^${RE2JS.quote(listed)}$`).replaceAll(RE2JS.quote(redactedMark), secretPattern);
}

/** A name without the ids at its end. */
export function stemOf(name: string): string {
  const parts = name.split("-");
  while (parts.length > 1 && (parts.at(-1) === "" || isId(parts.at(-1) ?? ""))) parts.pop();
  return parts.join("-");
}

function isId(part: string): boolean {
  return idTests.some(({ test }) => test.test(part));
}
