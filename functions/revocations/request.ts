import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import type { RevocationRequest } from "../../rules/revocation/next-revocation.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { type Revocation, revocation } from "../../schemas/records/revocation.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord, retryOnConflict } from "../runtime/records.ts";
import { sendTick } from "../runtime/triggers.ts";

/**
 * Signs a revocation or its lifting into the catalog. It takes no worker, bucket or registry, so that none can hold it
 * up. `decide` is given the last word on the target.
 */
export async function publishRevocation(
  target: string,
  decide: (previous: Revocation | undefined) => RevocationRequest,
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
