import { seal } from "../../rules/catalog/envelope.ts";
import { openRevocation } from "../../rules/revocation/open.ts";
import { extended, type ImageNames, imageNamesFor } from "../../rules/revocation/related.ts";
import { revokesImage } from "../../rules/revocation/withdrawals.ts";
import type { Entry } from "../../schemas/catalog.ts";
import { censusRecords } from "../../schemas/census.ts";
import { findingsRecord } from "../../schemas/findings.ts";
import { revocationRecord } from "../../schemas/revocation.ts";
import { catalogKeys, stateKeys, subjects } from "../../schemas/subjects.ts";
import { allOf, type Clients } from "../function.ts";
import { readStates } from "../state.ts";
import { sendTick } from "../triggers.ts";
import { publishedRevocations } from "./merge.ts";

/** Adds to each revoked image the names that have become known since, so that what one cluster has seen stops all. */
export async function extendRevocations(entries: Entry[], clients: Clients): Promise<void> {
  const revocations = (await publishedRevocations(clients)).map(({ value }) => value).filter(revokesImage);
  if (revocations.length === 0) return;
  const [censuses, findings] = await Promise.all([
    readStates(
      censusRecords.stored,
      stateKeys.census("*", "*"),
      (it) => stateKeys.census(it.cluster, it.part),
      clients,
    ),
    readStates(findingsRecord, stateKeys.findings("*"), (it) => stateKeys.findings(it.cluster), clients),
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
async function extend(target: string, names: ImageNames, { catalog, keys, bus, log }: Clients): Promise<void> {
  const key = catalogKeys.revocation(target);
  const { bytes, revision } = await catalog.get(key);
  const current = openRevocation(key, bytes, keys.keyring)?.value;
  const next = current && extended(current, names);
  if (!next) return;
  // The step is the least, so that this cannot overtake a lifting that the catalog has lost.
  const record = seal(revocationRecord, { ...next, generation: next.generation + 1 }, keys.signer);
  if (!(await catalog.put(key, record, revision))) return;
  log.info({ target, added: next.related.slice(current.related.length) }, "extended a revocation");
  await sendTick(subjects.revocations, bus);
}
