import { basename } from "node:path";
import { revocationFolder, revocationPath, revocationsFolder } from "../../rules/archive/layout.ts";
import { parseJson, sign, uncheckedPayload, unlessRefused } from "../../rules/catalog/envelope.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { append } from "../../rules/collections/lists.ts";
import { revocationEvent } from "../../rules/events/event.ts";
import { nextRevocation } from "../../rules/revocation/next-revocation.ts";
import { unique } from "../../rules/text/order.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { KiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { type Revocation, revocation } from "../../schemas/records/revocation.ts";
import { unitMs } from "../../schemas/time.ts";
import { emit } from "../runtime/announce.ts";
import { allOf, type Clients } from "../runtime/function.ts";
import { type Listed, listRecords, listValues, readRecord } from "../runtime/records.ts";

const maxRecordBytes = 256 * KiB;

/** Gives the catalog and the archive each what only the other has. What is missing from either lifts nothing. */
export async function mergeRevocations(clients: Clients): Promise<void> {
  const kept = new Map<string, string[]>();
  for (const path of await clients.archive.pathsBelow(revocationsFolder))
    append(kept, path.replace(/[^/]*$/, ""), path);
  const revocations = await listRecords(records.revocation, clients);
  const published = new Map(revocations.map((it) => [revocationFolder(it.value.target), it]));
  await allOf(
    unique([...kept.keys(), ...published.keys()]).map((folder) =>
      merge(published.get(folder), kept.get(folder) ?? [], clients),
    ),
  );

  const { value, write } = await readRecord(records.revocationsMerged, undefined, clients);
  const day = Math.floor(clients.now() / unitMs.d);
  if (value?.day !== day) await write({ day });
}

/** For whatever must not act on a catalog that has lost its revocations, and not yet got them back. */
export async function allRevocations(clients: Clients): Promise<Revocation[]> {
  if (!(await readRecord(records.revocationsMerged, undefined, clients)).value) await mergeRevocations(clients);
  return listValues(records.revocation, clients);
}

async function merge(published: Listed<Revocation> | undefined, paths: string[], clients: Clients): Promise<void> {
  const { archive, keys } = clients;
  let newest = await newestOf(published, paths, clients);
  if (!newest) return;
  // A revocation that the archive has yet to see came after anything there, however far ahead a clock dated that.
  const isUnseen = published && !published.value.lifted && !paths.includes(revocationPath(published.value));
  if (isUnseen && newest !== published && newest.value.generation > clients.now()) {
    const generation = newest.value.generation + 1;
    newest = { ...published, value: { ...nextRevocation(newest.value, published.value), generation } };
  }
  // The step is the least, so that this cannot overtake a command that someone gave meanwhile.
  const value =
    newest.keyId === keys.signer.keyId ? newest.value : { ...newest.value, generation: newest.value.generation + 1 };
  if (!paths.includes(revocationPath(value)))
    await archive.create(revocationPath(value), sign(records.revocation, value, keys.signer));
  if (value !== published?.value) await restore(value, clients);

  const { target, generation } = value;
  const { value: before, write } = await readRecord(records.keptRevocation, value, clients);
  if (before?.generation === generation) return;
  await emit([revocationEvent(value)], clients);
  await write({ target, generation });
}

/**
 * Where no record verifies, the key that signed them has been withdrawn. A revocation then stands all the same, and a
 * lifting does not, since a thief may have signed it.
 */
async function newestOf(
  published: Listed<Revocation> | undefined,
  paths: string[],
  { archive, keys, now, log }: Clients,
): Promise<Listed<Revocation> | undefined> {
  const generationOf = (path: string) => Number.parseInt(basename(path), 10);
  const newer = paths.filter((path) => generationOf(path) > (published?.value.generation ?? 0));
  let orphan: Revocation | undefined;
  for (const path of newer.sort((a, b) => generationOf(b) - generationOf(a))) {
    const file = await archive.read(path, maxRecordBytes);
    const value = file && unlessRefused(() => parseJson(revocation, uncheckedPayload(file.bytes), "a revocation"));
    if (!value || revocationPath(value) !== path) {
      log.error({ path }, "a revocation in the archive is damaged. Restore it from an earlier version");
      continue;
    }
    const signed = tryVerifyRecord(records.revocation, { bytes: file.bytes }, keys);
    if (signed) return signed;
    if (!value.lifted) orphan ??= value;
  }
  return published ?? (orphan && { value: { ...orphan, generation: now() }, keyId: "" });
}

async function restore(value: Revocation, clients: Clients): Promise<void> {
  const { value: published, write } = await readRecord(records.revocation, value, clients);
  if ((published?.generation ?? 0) >= value.generation) return;
  if (!(await write(value)))
    throw new HallpassError("unavailable", `the revocation of ${value.target} has just changed`);
  clients.log.info({ target: value.target, lifted: value.lifted }, "published a revocation again");
}
