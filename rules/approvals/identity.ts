import { LRUCache } from "lru-cache";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import { isPattern, type Matcher, Patterns } from "../allowlist/patterns.ts";
import { FieldErrors } from "../documents/problems.ts";
import { leavesOwnerOpen } from "./open-pattern.ts";

// An identity is what a certificate names: a URL, as for a CI workflow, or an email address.

const matchers = new LRUCache<string, Matcher>({ max: 1000, memoMethod: (text) => new Patterns().matcher(text) });

function isOfUrl(identity: string): boolean {
  return /:(\\?\/){2}/.test(identity);
}

/** A pattern for addresses matches no URL, since anyone can name a branch so that a workflow's URL ends as one. */
export function matchesIdentity(wanted: string, identity: string): boolean {
  return isOfUrl(wanted) === isOfUrl(identity) && matchers.memo(wanted).test(identity);
}

/** What is wrong with an identity that a person has written. */
export function identityFault(identity: string): FieldErrorDetail | undefined {
  if (!isPattern(identity)) {
    const remedy = "Write one identity exactly, or an RE2 pattern that starts with ^ and ends with $.";
    return /^\^|[*\\[(|]|\.\+|\$$/.test(identity)
      ? { message: "it looks like a pattern, and is none", remedy }
      : undefined;
  }
  const errors = new FieldErrors();
  new Patterns().matcher(identity, errors);
  if (errors.refusals.length > 0) return errors.refusals[0];
  if (!leavesOwnerOpen(identity, isOfUrl(identity))) return undefined;
  return {
    message: "the pattern admits anyone, since it does not say whose the identity is",
    remedy: "Spell out the owner, as in ^https://github\\.com/OWNER/.+$, or your own domain, as in ^.+@example\\.com$.",
  };
}
