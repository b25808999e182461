import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import { releaseEvent } from "../../rules/events/cluster-events.ts";
import { unique } from "../../rules/text/order.ts";
import { records } from "../../schemas/nats/records.ts";
import type { ReportedHold } from "../../schemas/records/holds.ts";
import { emit } from "../runtime/announce.ts";
import { readRecord, retryOnConflict } from "../runtime/records.ts";
import type { StepClients } from "./change.ts";

/** The oldest go first. So many fit a message, and are more than a cluster has files. */
const maxIds = 30_000;

/** Tells a cluster to end some holds. Earlier releases stay in the record, since it may not have heard them yet. */
export async function publishRelease(
  cluster: string,
  holds: ReportedHold[],
  author: { by: string; reason: string },
  clients: StepClients,
): Promise<void> {
  const releasable = holds.filter(({ id }) => id !== undefined);
  await retryOnConflict(`The releases for ${cluster} keep changing. Try again.`, async () => {
    const { value: earlier, write } = await readRecord(records.holdRelease, { cluster }, clients);
    const ids = unique([...(earlier?.holds ?? []), ...releasable.flatMap(({ id }) => id ?? [])]).slice(-maxIds);
    return write({ cluster, generation: nextGeneration(earlier, clients.now()), holds: ids });
  });
  await emit(
    releasable.map((hold) => releaseEvent({ ...hold, cluster }, { ...author, at: clients.now() })),
    clients,
  );
}
