import { HallpassError } from "../../schemas/errors.ts";
import { mostTags, type Revocation } from "../../schemas/revocation.ts";
import { unique } from "../text/order.ts";
import { tagsOf } from "./withdrawals.ts";

export type Order = Omit<Revocation, "generation">;

/** What to sign for an operator's order, given the last word on its target. */
export function succeeding(previous: Revocation | undefined, order: Order): Order {
  if (order.lifted && !previous)
    throw new HallpassError("usage", `${order.target} is not revoked. hallpass status lists what is.`);
  const names = { related: unique([...(previous?.related ?? []), ...order.related]) };
  const tags = tagsOf(names);
  if (!order.lifted && tags.length > mostTags)
    throw new HallpassError(
      "usage",
      `The revocation of ${order.target} already stops ${mostTags} tags, which is the limit. Revoke the allowlists that admit this tag.`,
    );
  return {
    ...order,
    // Two people's clocks may differ, and the archive orders their commands by time.
    at: Math.max(order.at, (previous?.at ?? 0) + 1),
    related: order.lifted ? names.related.filter((it) => !tags.includes(it)) : names.related,
    lastLiftedAt: previous?.lifted ? previous.at : previous?.lastLiftedAt,
  };
}
