import { isDeepStrictEqual } from "node:util";
import { type Signed, sign, uncheckedPayload, unlessRefused } from "../../rules/catalog/envelope.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { withoutUnset } from "../../rules/documents/values.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { RecordType, StoreName } from "../../schemas/nats/records.ts";
import type { Clients } from "./function.ts";

/** A record that does not verify, or has expired, is the same as none, though its `bytes` are there. */
export interface Stored<T> extends Partial<Signed<T>> {
  revision: number;
  /** Writes only if nothing else has been written since the read, and tells whether it did. */
  write(value: T): Promise<boolean>;
}

export async function readRecord<T, Id, Store extends StoreName>(
  type: RecordType<T, Id, Store>,
  id: NoInfer<Id>,
  clients: Pick<Clients, NoInfer<Store> | "keys" | "now">,
): Promise<Stored<T>> {
  const key = type.key(id);
  const { bytes, revision } = await clients[type.store].get(key);
  const write = (value: T) => clients[type.store].put(key, sign(type, value, clients.keys.signer), revision);
  return { ...inForce(type, { key, bytes }, clients), bytes, revision, write };
}

/** Gives a record of the pipeline's state, if it verifies. */
export type ReadState = <T, Id>(type: RecordType<T, Id, "state">, id: NoInfer<Id>) => Promise<T | undefined>;

export function stateReader(clients: Pick<Clients, "state" | "keys" | "now">): ReadState {
  return async (type, id) => (await readRecord(type, id, clients)).value;
}

/** What is in the catalog counts until `reconcile` has deleted it, since clusters read it until then. */
function inForce<T>(
  type: RecordType<T>,
  found: { key: string; bytes?: Uint8Array },
  { keys, now }: Pick<Clients, "keys" | "now">,
) {
  const record = tryVerifyRecord(type, found, keys);
  return record && (type.store === "catalog" || now() < type.expiresAt(record.value)) ? record : undefined;
}

/** Whether a record has the current key's signature, and differs from a value in nothing but its generation. */
export function alreadySays({ value, keyId }: Partial<Signed<object>>, wanted: object, { keys }: Clients): boolean {
  const undated = (record?: object) => withoutUnset({ ...record, generation: undefined });
  return keyId === keys.signer.keyId && isDeepStrictEqual(undated(value), undated(wanted));
}

/** Without a `revision` to expect, it replaces whatever is there, unless another writer does so at the same moment. */
export async function writeRecord<T, Id>(
  type: RecordType<T, Id>,
  { id, value, revision }: NoInfer<{ id: Id; value: T; revision?: number }>,
  clients: Clients,
): Promise<boolean> {
  const [store, key] = [clients[type.store], type.key(id)];
  return store.put(key, sign(type, value, clients.keys.signer), revision ?? (await store.get(key)).revision);
}

/** Stores what `next` makes of a record, unless that is nothing. It is called again if another writer got there first. */
export async function updateRecord<T, Id, Store extends StoreName>(
  type: RecordType<T, Id, Store>,
  id: NoInfer<Id>,
  next: (stored: T | undefined) => Promise<T | undefined> | T | undefined,
  clients: Pick<Clients, NoInfer<Store> | "keys" | "now">,
): Promise<void> {
  await retryOnConflict(`the record ${type.key(id)} keeps changing`, async () => {
    const { value: stored, write } = await readRecord(type, id, clients);
    const value = await next(stored);
    return value === undefined || write(value);
  });
}

export type Listed<T> = Omit<Signed<T>, "bytes">;

/** Those of a type that verify: all, or those in one `scope` of its filter. */
export async function listRecords<T>(type: RecordType<T>, clients: Clients, scope?: string): Promise<Listed<T>[]> {
  const found = new Map<string, Listed<T>>();
  for await (const stored of clients[type.store].values(type.filter(scope))) {
    const record = inForce(type, stored, clients);
    if (record) found.set(stored.key, { value: record.value, keyId: record.keyId });
  }
  return [...found.values()];
}

export async function listValues<T>(type: RecordType<T>, clients: Clients, scope?: string): Promise<T[]> {
  return (await listRecords(type, clients, scope)).map(({ value }) => value);
}

/** Checking signatures is what makes a large catalog slow to read, so only records that have a string ending in the text are checked. */
export async function mentioning<T>(
  text: string,
  type: RecordType<T>,
  clients: Pick<Clients, StoreName | "keys">,
  filter = type.filter(),
): Promise<T[]> {
  const [wanted, found] = [JSON.stringify(text).slice(1), new Map<string, T | undefined>()];
  for await (const stored of clients[type.store].values(filter)) {
    const hasText = unlessRefused(() => uncheckedPayload(stored.bytes))?.includes(wanted);
    found.set(stored.key, hasText ? tryVerifyRecord(type, stored, clients.keys)?.value : undefined);
  }
  return [...found.values()].filter((value) => value !== undefined);
}

/** `attempt` gives false when another writer got there first. `failure` is the message if that never ends. */
export async function retryOnConflict<Result>(
  failure: string,
  attempt: () => Promise<Result | false>,
  maxAttempts = 10,
): Promise<Result> {
  for (let attempts = 0; attempts < maxAttempts; attempts++) {
    const result = await attempt();
    if (result !== false) return result;
  }
  throw new HallpassError("unavailable", failure);
}
