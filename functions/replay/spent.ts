import pMap from "p-map";
import { fileHash, signatureFolder, signatureMark } from "../../rules/archive/layout.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { records } from "../../schemas/nats/records.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import type { SpentSignature } from "../../schemas/records/signatures.ts";
import type { Clients } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";

// The archive remembers every spent signature, for good. Each goes there by way of NATS, so that neither a deletion
// nor a command waits for the archive.

export async function spend(
  ids: string[],
  file: FileRef,
  clients: Pick<Clients, "state" | "keys" | "now">,
  movedTo: ReadonlyMap<string, FileRef[]> = new Map(),
): Promise<void> {
  const spendOne = (id: string) => {
    const spent = { id, file: fileHash(file), movedTo: (movedTo.get(id) ?? []).map(fileHash) };
    const next = (stored?: SpentSignature) => ({
      ...spent,
      movedTo: [...new Set(spent.movedTo.concat(stored?.movedTo ?? []))],
    });
    return updateRecord(records.spentSignature, spent, next, clients);
  };
  await Promise.all(ids.map(spendOne));
}

/** Moves those of one file, or of all, to the archive. */
export async function keepSpent(clients: Clients, file?: FileRef): Promise<void> {
  const keep = async ({ key, revision, spent }: Awaited<ReturnType<typeof waiting>>[number]) => {
    for (const mark of marksOf(spent)) await clients.archive.create(mark, Buffer.from("{}"));
    await clients.state.forget(key, revision);
  };
  await pMap(await waiting(records.spentSignature.filter(file && fileHash(file)), clients), keep, { concurrency: 16 });
}

/** All that is on record of a signature. NATS is read first, since it forgets only what the archive has. */
export async function marksOn(id: string, clients: Clients): Promise<Set<string>> {
  const recent = await waiting(records.spentSignature.key({ file: "*", id }), clients);
  const kept = await clients.archive.pathsBelow(signatureFolder(id));
  return new Set([...recent.flatMap(({ spent }) => marksOf(spent)), ...kept]);
}

function marksOf({ id, file, movedTo }: SpentSignature): string[] {
  return [...movedTo.map((to) => signatureMark(id, "moved-to", to)), signatureMark(id, "spent-at", file)];
}

async function waiting(filter: string, { state, keys }: Clients) {
  const found = [];
  for await (const stored of state.values(filter)) {
    const spent = tryVerifyRecord(records.spentSignature, stored, keys)?.value;
    if (spent) found.push({ ...stored, spent });
  }
  return found;
}
