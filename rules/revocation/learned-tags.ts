import type { LearnedTags } from "../../schemas/records/cluster-state.ts";
import { maxLearnedTags, type Revocation } from "../../schemas/records/revocation.ts";
import { unique } from "../text/order.ts";

/** Those that no lifting has ended. */
export function tagsInForce(learned: LearnedTags | undefined, { lifted, lastLiftedAt = 0 }: Revocation): string[] {
  return learned && !lifted && learned.revokedAt > lastLiftedAt ? learned.tags : [];
}

/** It is the same object if nothing is added. At the limit, a new tag takes the place of no other. */
export function withTags(
  learned: LearnedTags | undefined,
  found: readonly string[],
  revocation: Revocation,
): LearnedTags | undefined {
  const known = tagsInForce(learned, revocation);
  const tags = unique([...known, ...found]).slice(0, maxLearnedTags);
  if (revocation.lifted || tags.length === 0) return undefined;
  return tags.every((it) => known.includes(it)) ? learned : { version: 1, revokedAt: revocation.at, tags };
}
