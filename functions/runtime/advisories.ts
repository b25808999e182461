import pMap from "p-map";
import type { Bucket } from "../../clients/buckets/bucket.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { formatProblem } from "../../rules/documents/problems.ts";
import { Advisories } from "../../rules/inventory/advisories.ts";
import { advisoriesIn, maxAdvisoryBytes } from "../../rules/inventory/read-advisories.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Advisory } from "../../schemas/images/osv.ts";
import type { Problem } from "../../schemas/problem.ts";

export interface KnownAdvisories {
  advisories: Advisories;
  /** It changes when any file does. */
  stamp: string;
}

/** The OSV files in a bucket. A look lists them, and reads only those that have changed. */
export class AdvisoryLibrary {
  readonly #bucket: Bucket;
  readonly #files = new Map<string, { version: string; advisories: Advisory[] }>();
  #known: KnownAdvisories | undefined;

  constructor(bucket: Bucket) {
    this.#bucket = bucket;
  }

  /** Throws if any file cannot be read, or what that file affects would look clean. */
  async look(): Promise<KnownAdvisories> {
    const listed = new Map([...(await this.#bucket.list())].filter(([path]) => isDocumentFile(path)).sort());
    const stamp = sha256(JSON.stringify([...listed]));
    if (stamp === this.#known?.stamp) return this.#known;
    for (const path of this.#files.keys()) if (!listed.has(path)) this.#files.delete(path);
    await pMap(listed, ([path, version]) => this.#read(path, version), { concurrency: 32 });
    const all = [...this.#files.values()].flatMap(({ advisories }) => advisories);
    if (all.length === 0)
      throw new HallpassError("invalid", "no OSV advisory was found. Give a folder of unzipped .json files.");
    this.#known = { advisories: new Advisories(all), stamp };
    return this.#known;
  }

  async #read(path: string, version: string): Promise<void> {
    if (this.#files.get(path)?.version === version) return;
    const file = await this.#bucket.read(path, maxAdvisoryBytes);
    const invalid = ([first]: Problem[]) =>
      new HallpassError("invalid", first ? formatProblem(printable(path), first) : "");
    this.#files.set(path, { version, advisories: file ? advisoriesIn(file.bytes, invalid) : [] });
  }
}
