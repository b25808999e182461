import { HallpassError } from "../../schemas/errors.ts";
import { maxTags, type Revocation } from "../../schemas/records/revocation.ts";
import { unique } from "../text/order.ts";
import { tagsOf } from "./invalidations.ts";

export type RevocationRequest = Omit<Revocation, "generation">;

/** What to sign for an operator's request, given the last word on its target. */
export function nextRevocation(previous: Revocation | undefined, request: RevocationRequest): RevocationRequest {
  if (request.lifted && !previous)
    throw new HallpassError("usage", `${request.target} is not revoked. hallpass status lists what is.`);
  const names = { related: unique([...(previous?.related ?? []), ...request.related]) };
  const tags = tagsOf(names);
  if (!request.lifted && tags.length > maxTags)
    throw new HallpassError(
      "usage",
      `The revocation of ${request.target} already stops ${maxTags} tags, which is the limit. Revoke the allowlists that admit this tag.`,
    );
  return {
    ...request,
    // Two people's clocks may differ, and the archive orders their commands by time.
    at: Math.max(request.at, (previous?.at ?? 0) + 1),
    related: request.lifted ? names.related.filter((it) => !tags.includes(it)) : names.related,
    lastLiftedAt: previous?.lifted ? previous.at : previous?.lastLiftedAt,
  };
}
