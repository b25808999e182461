import { RE2JS } from "re2js";
import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { type AnyOf, anyOf, type TextMatcher } from "./patterns.ts";

/** The users, groups and service accounts that an allowlist names as its holders. */
export interface Requesters {
  items: readonly string[];
  users: AnyOf;
  groups: AnyOf;
  includes(requester: AdmissionRequest["userInfo"]): boolean;
}

const kindPrefix = /^(user|group):/i;

/** A line break would be a list without its commas. */
export function isRequester(text: string): boolean {
  return /^[^\p{Cc}^["']+$/u.test(text.replace(kindPrefix, "")) && (text === "*" || !text.includes("*"));
}

/** A bare name stands for a user or a group, and one after `user:` or `group:` for that alone. */
export function compileRequesters(items: string[], matcherFor: (item: string) => TextMatcher): Requesters {
  const named = (kind: string) =>
    anyOf(
      items
        .filter((item) => (kindPrefix.exec(item)?.[1]?.toLowerCase() ?? kind) === kind)
        .map((item) => matcherFor(item.replace(kindPrefix, ""))),
    );
  const [users, groups] = [named("user"), named("group")];
  return {
    items,
    users,
    groups,
    includes: (requester) =>
      items.includes("*") || users.test(requester?.username ?? "") || (requester?.groups ?? []).some(groups.test),
  };
}

/** The item that names one user. A name that would be read as something else is written as a pattern. */
export function requesterItem(username: string): string {
  const isPlain = isRequester(username) && !kindPrefix.test(username) && !/[*,]|^\s|\s$/.test(username);
  return isPlain ? username : `^${RE2JS.quote(username).replaceAll(",", "\\x2c")}$`;
}
