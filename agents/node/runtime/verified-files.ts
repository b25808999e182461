import { readFileSync } from "node:fs";
import { hashOf, versionId, withCandidate } from "../../../rules/catalog/candidates.ts";
import { type Keyring, rootKeyring } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { type RecordCache, TrustStore } from "../../../rules/catalog/trust-store.ts";
import { tryVerifyRecord } from "../../../rules/catalog/verify-record.ts";
import { decodeText } from "../../../rules/documents/decode.ts";
import type { NodeAgentConfig } from "../../../schemas/config/node-config.ts";
import type { DocumentsIn } from "../../../schemas/documents/document-kinds.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { nodeRoutes, policiesReply } from "../../../schemas/messages/node-api.ts";
import { records } from "../../../schemas/nats/records.ts";
import type { Entry } from "../../../schemas/records/catalog.ts";
import type { Gateway } from "./gateway.ts";

interface VerifiedFile<Item> {
  /** `SOURCE/PATH` */
  id: string;
  items: Item[];
}

/** The files that the gateway names, as far as they verify from the root key down. None goes back a generation. */
export class VerifiedFiles<Item> {
  /** Why some file was not taken. */
  problems: string[] = [];
  readonly #trust: TrustStore;
  readonly #gateway: Pick<Gateway, "post">;
  readonly #read: (entry: Entry) => DocumentsIn<Item>;
  /** By `versionId`. */
  #files = new Map<string, VerifiedFile<Item> & { keyId: string }>();
  /** By file id. Only their generations are kept. */
  readonly #newest: RecordCache<Entry>;

  constructor(root: Keyring, gateway: Pick<Gateway, "post">, read: (entry: Entry) => DocumentsIn<Item>) {
    this.#trust = new TrustStore(root);
    this.#newest = this.#trust.newCache();
    this.#gateway = gateway;
    this.#read = read;
  }

  /** By their hashes. It forgets all others, so let one call end before the next. */
  async named(keys: string | undefined, files: string[]): Promise<ReadonlyMap<string, VerifiedFile<Item>>> {
    this.problems = [];
    if (files.length > 0) this.#takeKeys(keys);
    const named = new Set(files);
    this.#files = new Map(
      [...this.#files].filter(([hash, { keyId }]) => named.has(hash) && this.#trust.keyring.has(keyId)),
    );
    for (const missing = new Set(files.filter((hash) => !this.#files.has(hash))); missing.size > 0; ) {
      const { entries } = await this.#gateway.post(nodeRoutes.policies, { files: [...missing] }, policiesReply);
      const before = missing.size;
      for (const text of entries) this.#takeEntry(text, missing);
      if (missing.size === before)
        throw new HallpassError("unavailable", "the files changed while they were being fetched");
    }
    return this.#files;
  }

  #takeKeys(text = ""): void {
    const list = tryVerifyRecord(records.keyList, { bytes: Buffer.from(text) }, this.#trust);
    if (!list) this.problems.push("the gateway's list of keys is not signed by this node's root key");
    else if (list.value.generation > this.#trust.generation) this.#trust.update(list);
  }

  /** Of a file that is rolling out, the gateway names the version that its cluster has. */
  #takeEntry(text: string, missing: Set<string>): void {
    const entry = tryVerifyRecord(records.entry, { bytes: Buffer.from(text) }, this.#trust);
    const candidate = entry?.value.candidates
      ?.map((it) => hashOf(it.content))
      .find((it) => missing.has(versionId(text, it)));
    const hash = versionId(text, candidate);
    if (!missing.delete(hash)) return;
    if (!entry) return void this.problems.push("a file is not signed by the pipeline");
    const [{ value, keyId }, id] = [withCandidate(entry, candidate), fileId(entry.value)];
    if (!this.#newest.update(id, entry))
      return void this.problems.push(`${id} is older than a version that this node has had`);
    this.#newest.release(id);
    const { items, fieldErrors } = this.#read(value);
    if (fieldErrors.length > 0)
      this.problems.push(`${id} has a document that this node cannot read. Upgrade the node agent`);
    if (fieldErrors.length === 0 || items.length > 0) this.#files.set(hash, { id, keyId, items });
  }
}

export function readRootKey({ rootKey = "" }: Pick<NodeAgentConfig, "rootKey">): Keyring {
  return rootKeyring(decodeText(readFileSync(rootKey)), rootKey);
}
