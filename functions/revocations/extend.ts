import { extended, type ImageNames, imageNamesFor } from "../../rules/revocation/related.ts";
import { revokesImage } from "../../rules/revocation/withdrawals.ts";
import type { Entry } from "../../schemas/catalog.ts";
import { records } from "../../schemas/records.ts";
import { subjects } from "../../schemas/subjects.ts";
import { allOf, type Clients } from "../function.ts";
import { listValues, readRecord } from "../records.ts";
import { sendTick } from "../triggers.ts";

/** Adds to each revoked image the names that have become known since, so that what one cluster has seen stops all. */
export async function extendRevocations(entries: Entry[], clients: Clients): Promise<void> {
  const revocations = (await listValues(records.revocation, clients)).filter(revokesImage);
  if (revocations.length === 0) return;
  const [censuses, findings] = await Promise.all([
    listValues(records.census, clients),
    listValues(records.findings, clients),
  ]);
  const clusters = new Set(clients.config.clusters.map(({ name }) => name));
  const names = imageNamesFor(revocations, {
    entries,
    censuses: censuses.filter(({ cluster }) => clusters.has(cluster)),
    findings: findings.filter(({ cluster }) => clusters.has(cluster)),
    now: clients.now(),
  });
  await allOf(revocations.filter((it) => extended(it, names)).map(({ target }) => extend(target, names, clients)));
}

/** If another writer gets there first, the next round tries again. */
async function extend(target: string, names: ImageNames, clients: Clients): Promise<void> {
  const { value: current, write } = await readRecord(records.revocation, { target }, clients);
  const next = current && extended(current, names);
  if (!next) return;
  // The step is the least, so that this cannot overtake a lifting that the catalog has lost.
  if (!(await write({ ...next, generation: next.generation + 1 }))) return;
  clients.log.info({ target, added: next.related.slice(current.related.length) }, "extended a revocation");
  await sendTick(subjects.revocations, clients.bus);
}
