import { seal } from "../../rules/catalog/envelope.ts";
import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import { openRevocation } from "../../rules/revocation/open.ts";
import type { Order } from "../../rules/revocation/succession.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { type Revocation, revocation, revocationRecord } from "../../schemas/revocation.ts";
import { catalogKeys, subjects } from "../../schemas/subjects.ts";
import type { Clients } from "../function.ts";
import { sendTick } from "../triggers.ts";

const mostConflicts = 10;

/**
 * Signs a revocation or its lifting into the catalog. It takes no worker, bucket or registry, so that none can hold it
 * up. `decide` is given the last word on the target.
 */
export async function publishOrder(
  target: string,
  decide: (previous: Revocation | undefined) => Order,
  { catalog, keys, bus, now }: Pick<Clients, "catalog" | "keys" | "bus" | "now">,
): Promise<Revocation> {
  const key = catalogKeys.revocation(target);
  for (let conflicts = 0; conflicts < mostConflicts; conflicts++) {
    const { bytes, revision } = await catalog.get(key);
    const previous = openRevocation(key, bytes, keys.keyring)?.value;
    // It leaves room for a worker that is signing the previous one again.
    const generation = nextGeneration(previous, now()) + 1;
    const record = revocation.parse({ ...decide(previous), generation });
    if (!(await catalog.put(key, seal(revocationRecord, record, keys.signer), revision))) continue;
    await sendTick(subjects.revocations, bus);
    return record;
  }
  throw new HallpassError("unavailable", `The revocation of ${target} keeps changing. Try again.`);
}
