import type { Bound } from "../../../rules/allowlist/compiled.ts";
import { candidateHash, versionId } from "../../../rules/catalog/candidates.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { specsIn } from "../../../rules/cdi/read.ts";
import { inBatches } from "../../../rules/collections/lists.ts";
import { compareText } from "../../../rules/text/order.ts";
import type { Policy } from "../../../rules/tracing/policy.ts";
import { policiesIn } from "../../../rules/tracing/read.ts";
import { limits } from "../../../schemas/limits.ts";
import type { Entry } from "../../../schemas/records/catalog.ts";
import type { Installed } from "../state/installed.ts";
import type { InstalledCache } from "../state/installed-cache.ts";
import { HttpError } from "./http-error.ts";

interface NodeFile {
  hash: string;
  bytes: Uint8Array;
  /** The limits that the configuration puts on its path. */
  bounds: Bound[];
  policies: Policy[];
  /** The kinds of its CDI specs. */
  kinds: string[];
}

/** It is the same object until something changes. */
export interface NodeCatalog {
  keys: string | undefined;
  files: NodeFile[];
}

/** The signed entries that nodes are given. */
export class NodeFiles {
  readonly #installed: InstalledCache;
  readonly #read = new WeakMap<Signed<Entry>, Omit<NodeFile, "bounds">>();
  #last: { from: Installed; catalog: NodeCatalog } | undefined;

  constructor(installed: InstalledCache) {
    this.#installed = installed;
  }

  /** An answer with no policies would end enforcement, so there is none until they are known. */
  get current(): { from: Installed; catalog: NodeCatalog } {
    const from = this.#installed.current;
    if (!from) throw new HttpError(503, "the gateway does not know the cluster's files yet");
    if (this.#last?.from !== from) this.#last = { from, catalog: this.#catalogOf(from.forNodes) };
    return this.#last;
  }

  /** Escaped as JSON, they still fit one answer. */
  entriesOf(hashes: string[]): string[] {
    const wanted = new Set(hashes);
    const files = this.current.catalog.files.filter(({ hash }) => wanted.has(hash));
    const [first = []] = inBatches(files, ({ bytes }) => bytes.length, limits.nodeRequestBytes / 2);
    return first.map(({ bytes }) => Buffer.from(bytes).toString());
  }

  #catalogOf({ keyList, files }: Installed["forNodes"]): NodeCatalog {
    const sorted = files.toSorted((a, b) => compareText(fileId(a.entry.value), fileId(b.entry.value)));
    return {
      keys: keyList && Buffer.from(keyList).toString(),
      files: sorted.map(({ entry, bounds }) => ({ ...this.#readOnce(entry), bounds })),
    };
  }

  #readOnce(entry: Signed<Entry>): Omit<NodeFile, "bounds"> {
    const { bytes, value } = entry;
    const file = this.#read.get(entry) ?? {
      hash: versionId(bytes, candidateHash(entry)),
      bytes,
      policies: policiesIn(value).items,
      kinds: specsIn(value).items.map(({ kind }) => kind),
    };
    this.#read.set(entry, file);
    return file;
  }
}
