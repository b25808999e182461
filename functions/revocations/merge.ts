import { basename } from "node:path";
import { revocationFolder, revocationPath, revocationsFolder } from "../../rules/archive/layout.ts";
import { type Signed, seal, tryOpen } from "../../rules/catalog/envelope.ts";
import { append } from "../../rules/collect.ts";
import { revocationEvent } from "../../rules/events/event.ts";
import { openRevocation, peekAtRevocation } from "../../rules/revocation/open.ts";
import { unique } from "../../rules/text/order.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { KiB } from "../../schemas/limits.ts";
import { type Revocation, revocationRecord } from "../../schemas/revocation.ts";
import { stateRecords } from "../../schemas/state.ts";
import { catalogKeys, stateKeys } from "../../schemas/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { emit } from "../announce.ts";
import { allOf, type Clients } from "../function.ts";
import { readState, writeState } from "../state.ts";

const mostRecordBytes = 256 * KiB;

/** Gives the catalog and the archive each what only the other has. What is missing from either lifts nothing. */
export async function mergeRevocations(clients: Clients): Promise<void> {
  const kept = new Map<string, string[]>();
  for (const path of await clients.archive.pathsBelow(revocationsFolder))
    append(kept, path.replace(/[^/]*$/, ""), path);
  const published = new Map((await publishedRevocations(clients)).map((it) => [revocationFolder(it.value.target), it]));
  await allOf(
    unique([...kept.keys(), ...published.keys()]).map((folder) =>
      merge(published.get(folder), kept.get(folder) ?? [], clients),
    ),
  );

  const { value, revision } = await readState(stateRecords.notice, stateKeys.merged, clients);
  const day = Math.floor(clients.now() / unitMs.d);
  if (value?.day !== day) await writeState(stateRecords.notice, stateKeys.merged, { day }, revision, clients);
}

/** For whatever must not act on a catalog that has lost its revocations, and not yet got them back. */
export async function allRevocations(clients: Clients): Promise<Revocation[]> {
  if (!(await readState(stateRecords.notice, stateKeys.merged, clients)).value) await mergeRevocations(clients);
  return (await publishedRevocations(clients)).map(({ value }) => value);
}

export async function publishedRevocations({ catalog, keys }: Clients): Promise<Signed<Revocation>[]> {
  const found = new Map<string, Signed<Revocation>>();
  for await (const { key, bytes } of catalog.values(catalogKeys.revocations)) {
    const record = openRevocation(key, bytes, keys.keyring);
    if (record) found.set(key, record);
  }
  return [...found.values()];
}

async function merge(published: Signed<Revocation> | undefined, paths: string[], clients: Clients): Promise<void> {
  const { archive, keys } = clients;
  const newest = await newestOf(published, paths, clients);
  if (!newest) return;
  // The step is the least, so that this cannot overtake a command that someone gave meanwhile.
  const value =
    newest.keyId === keys.signer.keyId ? newest.value : { ...newest.value, generation: newest.value.generation + 1 };
  const bytes = seal(revocationRecord, value, keys.signer);
  if (!paths.includes(revocationPath(value))) await archive.create(revocationPath(value), bytes);
  if (value !== published?.value) await restore(value, bytes, clients);

  const { target, generation } = value;
  const { value: before, revision } = await readState(stateRecords.keptRevocation, stateKeys.kept(target), clients);
  if (before?.generation === generation) return;
  await emit([revocationEvent(value)], clients);
  await writeState(stateRecords.keptRevocation, stateKeys.kept(target), { target, generation }, revision, clients);
}

/**
 * Where no record verifies, the key that signed them has been withdrawn. A revocation then stands all the same, and a
 * lifting does not, since a thief may have signed it.
 */
async function newestOf(
  published: Signed<Revocation> | undefined,
  paths: string[],
  { archive, keys, now, log }: Clients,
): Promise<Pick<Signed<Revocation>, "value" | "keyId"> | undefined> {
  const generationOf = (path: string) => Number.parseInt(basename(path), 10);
  const newer = paths.filter((path) => generationOf(path) > (published?.value.generation ?? 0));
  let orphan: Revocation | undefined;
  for (const path of newer.sort((a, b) => generationOf(b) - generationOf(a))) {
    const file = await archive.read(path, mostRecordBytes);
    const value = file && peekAtRevocation(file.bytes);
    if (!value || revocationPath(value) !== path) {
      log.error({ path }, "a revocation in the archive is damaged. Restore it from an earlier version");
      continue;
    }
    const signed = tryOpen(revocationRecord, file.bytes, keys.keyring);
    if (signed) return signed;
    if (!value.lifted) orphan ??= value;
  }
  return published ?? (orphan && { value: { ...orphan, generation: now() }, keyId: "" });
}

async function restore(value: Revocation, bytes: Uint8Array, { catalog, keys, log }: Clients): Promise<void> {
  const key = catalogKeys.revocation(value.target);
  const stored = await catalog.get(key);
  if ((openRevocation(key, stored.bytes, keys.keyring)?.value.generation ?? 0) >= value.generation) return;
  if (!(await catalog.put(key, bytes, stored.revision)))
    throw new HallpassError("unavailable", `the revocation of ${value.target} has just changed`);
  log.info({ target: value.target, lifted: value.lifted }, "published a revocation again");
}
