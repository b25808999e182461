import { ops, programOf } from "../patterns/program.ts";

// Whether a stranger could get an identity that a pattern matches. That is found by following every path through the
// pattern's program, so no way of writing it hides it.

/** What a path has matched so far. */
interface Matched {
  /** In a URL, the last character was a wildcard. In a domain, any was. One is let pass, since people leave dots unescaped. */
  afterWildcard: boolean;
  /** Wildcards have matched some of the owner. */
  isOpen: boolean;
  /** In a URL, how many are still to come before the owner is complete. */
  slashes: number;
  hasAt?: boolean;
  /** What follows an open name and its `@`, while that could be a public domain. */
  domain?: string;
}

/** The best known of those in which anyone can get an address. No list could have them all. */
const publicDomains = [
  "gmail.com",
  "googlemail.com",
  "outlook.com",
  "hotmail.com",
  "live.com",
  "msn.com",
  "yahoo.com",
  "aol.com",
  "icloud.com",
  "me.com",
  "protonmail.com",
  "qq.com",
  "163.com",
  "gmx.com",
  "yandex.com",
  "mail.com",
  "users.noreply.github.com",
  "cloudbuild.gserviceaccount.com",
  "developer.gserviceaccount.com",
  "appspot.gserviceaccount.com",
  "proton.me",
];
const alphabet = [..."./@-abcdefghijklmnopqrstuvwxyz0123456789"];

/** The owner is a URL's host and first folder, a SPIFFE id's trust domain, or an address's domain. */
export function leavesOwnerOpen(pattern: string, isUrl: boolean): boolean {
  const { start, inst } = programOf(pattern);
  const paths = new Map<string, [number, Matched]>();
  const follow = (...path: [number, Matched]) => paths.set(JSON.stringify(path), path);
  follow(start, { afterWildcard: false, isOpen: false, slashes: pattern.startsWith("^spiffe:") ? 3 : 4 });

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
  if (before.slashes === 0) return before;
  const isOpen = before.isOpen || (before.afterWildcard && isWildcard);
  return { afterWildcard: isWildcard, isOpen, slashes: before.slashes - Number(character === "/") };
}

function stepInAddress(before: Matched, character: string, isWildcard: boolean): Matched {
  const { afterWildcard, hasAt } = before;
  if (character === "@")
    return { afterWildcard: false, isOpen: false, slashes: 0, hasAt: true, domain: before.isOpen ? "" : undefined };
  // Anyone can register the corp-example.com that corp.example.com matches. What has a slash is the end of a URL.
  const isOpen = before.isOpen || (afterWildcard && (hasAt ? character === "." : isWildcard)) || character === "/";
  const longer = before.domain === undefined ? undefined : before.domain + character;
  const domain = publicDomains.some((it) => longer && it.startsWith(longer)) ? longer : undefined;
  return { afterWildcard: isWildcard || (hasAt === true && afterWildcard), isOpen, slashes: 0, hasAt, domain };
}
