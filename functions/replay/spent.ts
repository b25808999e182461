import pMap from "p-map";
import { fileHash, signatureFolder, spentSignaturePath } from "../../rules/archive/layout.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { records } from "../../schemas/nats/records.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import type { Clients } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";

// The archive remembers every spent signature, for good. Each goes there by way of NATS, so that neither a deletion
// nor a command waits for the archive.

export async function spend(
  ids: string[],
  at: FileRef,
  clients: Pick<Clients, "state" | "keys" | "now">,
): Promise<void> {
  const spent = ids.map((id) => ({ id, file: fileHash(at) }));
  await Promise.all(spent.map((it) => updateRecord(records.spentSignature, it, () => it, clients)));
}

/** Moves those of one file, or of all, to the archive. */
export async function keepSpent(clients: Clients, file?: FileRef): Promise<void> {
  async function keep({ key, revision, path }: Unarchived): Promise<void> {
    await clients.archive.create(path, Buffer.from("{}"));
    await clients.state.forget(key, revision);
  }
  const filter = records.spentSignature.filter(file && fileHash(file));
  await pMap(await unarchived(filter, clients), keep, { concurrency: 16 });
}

/** Where a signature has been spent, as paths in the archive. NATS comes first, since it forgets only what that has. */
export async function spendingsOf(id: string, clients: Clients): Promise<string[]> {
  const recent = await unarchived(records.spentSignature.key({ file: "*", id }), clients);
  return [...recent.map(({ path }) => path), ...(await clients.archive.pathsBelow(signatureFolder(id)))];
}

interface Unarchived {
  key: string;
  revision: number;
  path: string;
}

async function unarchived(filter: string, { state, keys }: Clients): Promise<Unarchived[]> {
  const found: Unarchived[] = [];
  for await (const stored of state.values(filter)) {
    const spent = tryVerifyRecord(records.spentSignature, stored, keys)?.value;
    if (spent) found.push({ ...stored, path: spentSignaturePath(spent) });
  }
  return found;
}
