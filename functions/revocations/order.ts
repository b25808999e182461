import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import type { Order } from "../../rules/revocation/succession.ts";
import { records } from "../../schemas/records.ts";
import { type Revocation, revocation } from "../../schemas/revocation.ts";
import { subjects } from "../../schemas/subjects.ts";
import type { Clients } from "../function.ts";
import { readRecord, retryOnConflict } from "../records.ts";
import { sendTick } from "../triggers.ts";

/**
 * Signs a revocation or its lifting into the catalog. It takes no worker, bucket or registry, so that none can hold it
 * up. `decide` is given the last word on the target.
 */
export async function publishOrder(
  target: string,
  decide: (previous: Revocation | undefined) => Order,
  clients: Pick<Clients, "catalog" | "keys" | "bus" | "now">,
): Promise<Revocation> {
  const published = await retryOnConflict(`The revocation of ${target} keeps changing. Try again.`, async () => {
    const { value: previous, write } = await readRecord(records.revocation, { target }, clients);
    // It leaves room for a worker that is signing the previous one again.
    const generation = nextGeneration(previous, clients.now()) + 1;
    const record = revocation.parse({ ...decide(previous), generation });
    return (await write(record)) && record;
  });
  await sendTick(subjects.revocations, clients.bus);
  return published;
}
