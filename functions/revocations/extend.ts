import { revokesImage } from "../../rules/revocation/invalidations.ts";
import { type ImageNames, imageNamesFor, withAliases } from "../../rules/revocation/related.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import { allOf, type Clients } from "../runtime/function.ts";
import { listValues, readRecord } from "../runtime/records.ts";
import { sendTick } from "../runtime/triggers.ts";

/** Adds to each revoked image the names that have become known since, so that what one cluster has seen stops all. */
export async function extendRevocations(entries: Entry[], clients: Clients): Promise<void> {
  const revocations = (await listValues(records.revocation, clients)).filter(revokesImage);
  if (revocations.length === 0) return;
  const [workloadSummaries, findings] = await Promise.all([
    listValues(records.census, clients),
    listValues(records.findings, clients),
  ]);
  const clusters = new Set(clients.config.clusters.map(({ name }) => name));
  const names = imageNamesFor(revocations, {
    entries,
    workloadSummaries: workloadSummaries.filter(({ cluster }) => clusters.has(cluster)),
    findings: findings.filter(({ cluster }) => clusters.has(cluster)),
    now: clients.now(),
  });
  await allOf(revocations.filter((it) => withAliases(it, names)).map(({ target }) => extend(target, names, clients)));
}

/** If another writer gets there first, the next round tries again. */
async function extend(target: string, names: ImageNames, clients: Clients): Promise<void> {
  const { value: current, write } = await readRecord(records.revocation, { target }, clients);
  const next = current && withAliases(current, names);
  if (!next) return;
  // The step is the least, so that this cannot overtake a lifting that the catalog has lost.
  if (!(await write({ ...next, generation: next.generation + 1 }))) return;
  clients.log.info({ target, added: next.related.slice(current.related.length) }, "extended a revocation");
  await sendTick(subjects.revocations, clients.bus);
}
