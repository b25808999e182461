import { posix } from "node:path";
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { coalesce } from "../../clients/control/coalesce.ts";
import { movableIn } from "../../rules/approvals/replay.ts";
import { fileHash } from "../../rules/archive/layout.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { describedUpload } from "../../rules/catalog/next-entry.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { readRecord, writeRecord } from "../runtime/records.ts";

const surveys = new WeakMap<Source, Survey>();

/**
 * Lets the signatures of a file that has just been deleted follow it. A move is a copy and a deletion, whose events
 * come in either order, so the other folders are searched for its name and its bytes.
 */
export async function recordMoves(deleted: Entry, source: Source, clients: Clients): Promise<void> {
  const signatures = movableIn(deleted);
  if (signatures.length === 0) return;
  const survey = surveys.get(source) ?? new Survey(source);
  surveys.set(source, survey);
  for (const [path, hash] of await survey.filesNamed(posix.basename(deleted.path), clients)) {
    for (const { id } of signatures.filter((it) => it.sha256 === hash)) {
      const value = { id, file: fileHash({ source: deleted.source, path }), at: clients.now() };
      await writeRecord(records.movedSignature, { id: value, value }, clients);
    }
  }
}

/** The files of a bulk deletion share its listings, and what has been read. */
class Survey {
  readonly #source: Source;
  /** By version and path. */
  readonly #hashes = new LRUCache<string, string>({ max: 20_000 });
  readonly #list = coalesce(() => this.#source.bucket.list());

  constructor(source: Source) {
    this.#source = source;
  }

  /** Each one's path and hash. */
  async filesNamed(name: string, clients: Clients): Promise<[string, string][]> {
    const listed = [...(await this.#list())].filter(([path]) => posix.basename(path) === name);
    const withHash = async ([path, version]: [string, string]): Promise<[string, string]> => {
      const hash = this.#hashes.get(`${version} ${path}`) ?? (await this.#readHash(path, version, clients));
      this.#hashes.set(`${version} ${path}`, hash);
      return [path, hash];
    };
    return pMap(listed, withHash, { concurrency: 16 });
  }

  async #readHash(path: string, version: string, clients: Clients): Promise<string> {
    const { config, bucket } = this.#source;
    const known = describedUpload(
      (await readRecord(records.entry, { source: config.name, path }, clients)).value ?? {},
    );
    if (known?.version === version) return known.sha256 ?? "";
    return sha256((await bucket.read(path, uploadLimits.bytes))?.bytes ?? "");
  }
}
