import type { FieldErrorDetail } from "../../schemas/problem.ts";
import { isPattern, type Matcher, Patterns, patternFieldErrors } from "../allowlist/patterns.ts";
import { leavesOwnerOpen } from "./open-pattern.ts";

// An identity is what a certificate names: a URL, as for a CI workflow, or an email address.

/** Only a configuration's own are ever compiled. */
const matchers = new Map<string, Matcher>();

function isOfUrl(identity: string): boolean {
  return /:(\\?\/){2}/.test(identity);
}

/** A pattern for addresses matches no URL, since anyone can name a branch so that a workflow's URL ends as one. */
export function matchesIdentity(wanted: string, identity: string): boolean {
  const matcher = matchers.get(wanted) ?? new Patterns().matcher(wanted);
  matchers.set(wanted, matcher);
  return isOfUrl(wanted) === isOfUrl(identity) && matcher.test(identity);
}

/** What is wrong with an identity that a person has written. */
export function identityFault(identity: string): FieldErrorDetail | undefined {
  if (!isPattern(identity)) {
    const remedy =
      "Write one identity exactly, or an RE2 pattern that starts with ^ and ends with $. For a prefix, end it with .+$.";
    return /^\^|[*\\[(|]|\.\+|\$$/.test(identity)
      ? { message: "it looks like a pattern, and is none", remedy }
      : undefined;
  }
  const [invalid] = patternFieldErrors([identity], []);
  if (invalid) return invalid;
  if (!leavesOwnerOpen(identity, isOfUrl(identity))) return undefined;
  const rule = isOfUrl(identity)
    ? "Spell out the host and the owner up to its slash, as in ^https://github\\.com/OWNER/.+$."
    : "Spell out a domain of your own, with its dots escaped, as in ^.+@example\\.com$. A URL starts with https://.";
  return { message: "the pattern admits anyone who can get a name that fits it", remedy: rule };
}
