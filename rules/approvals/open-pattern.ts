import { RE2JS } from "re2js";

// Whether a stranger could get an identity that a pattern matches. That is found by following every path through the
// pattern's program, so no way of writing it hides it.

/** An instruction of RE2's, as re2js holds it. */
interface Instruction {
  op: number;
  out: number;
  arg: number;
  matchRune(character: number): boolean;
}

const ops = { lastBranch: 2, fail: 5, match: 6, firstRune: 8, firstAnyRune: 10 };

/** What a path has matched so far. */
interface Matched {
  /** The last character was a wildcard. One alone is let pass, since people leave dots unescaped. */
  afterWildcard: boolean;
  /** Wildcards have matched some of the owner. */
  isOpen: boolean;
  slashes: number;
  /** What follows an open name and its `@`, while that could be a public domain. */
  domain?: string;
}

/** `scheme://host/owner/` */
const ownerSlashes = 4;
const publicDomains = ["gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "users.noreply.github.com"];
const alphabet = [..."./@-abcdefghijklmnopqrstuvwxyz0123456789"];

/** The owner is a URL's host and first folder, or an address's domain. */
export function leavesOwnerOpen(pattern: string, isUrl: boolean): boolean {
  const { start, inst }: { start: number; inst: Instruction[] } = RE2JS.compile(pattern).re2().prog;
  const paths = new Map<string, [number, Matched]>();
  const follow = (...path: [number, Matched]) => paths.set(JSON.stringify(path), path);
  follow(start, { afterWildcard: false, isOpen: false, slashes: 0 });

  for (const [at, matched] of paths.values()) {
    const next = inst[at];
    if (!next || next.op === ops.fail) continue;
    if (next.op === ops.match) {
      if (matched.isOpen || publicDomains.includes(matched.domain ?? "")) return true;
    } else if (next.op >= ops.firstRune) {
      const taken = alphabet.filter((it) => next.op >= ops.firstAnyRune || next.matchRune(it.charCodeAt(0)));
      const step = isUrl ? stepInUrl : stepInAddress;
      if (taken.length > 4) follow(next.out, step(matched, ".", true));
      else for (const character of taken.length > 0 ? taken : ["_"]) follow(next.out, step(matched, character, false));
    } else {
      follow(next.out, matched);
      if (next.op <= ops.lastBranch) follow(next.arg, matched);
    }
  }
  return false;
}

function stepInUrl(before: Matched, character: string, isWildcard: boolean): Matched {
  if (before.slashes === ownerSlashes) return before;
  const isOpen = before.isOpen || (before.afterWildcard && isWildcard);
  return { afterWildcard: isWildcard, isOpen, slashes: before.slashes + Number(character === "/") };
}

function stepInAddress(before: Matched, character: string, isWildcard: boolean): Matched {
  if (character === "@")
    return { afterWildcard: false, isOpen: false, slashes: 0, domain: before.isOpen ? "" : undefined };
  // What has a slash is the end of a URL, whose start has been left open.
  const isOpen = before.isOpen || (before.afterWildcard && isWildcard) || character === "/";
  const longer = before.domain === undefined ? undefined : before.domain + character;
  const domain = publicDomains.some((it) => longer && it.startsWith(longer)) ? longer : undefined;
  return { afterWildcard: isWildcard, isOpen, slashes: 0, domain };
}
