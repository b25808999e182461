import type { Allowlist } from "../allowlist/compiled.ts";
import { isCompiled } from "../allowlist/lazy.ts";
import { compareText } from "../text/order.ts";
import { addCriteria } from "./criteria-fields.ts";
import { FieldIndex, type PodField } from "./field-index.ts";
import type { Hits } from "./image-index.ts";
import { addPins } from "./pinned-fields.ts";

/** So many are quicker to try than to search. */
export const maxUnsearched = 16;

/** Adding an allowlist costs several times as much as trying it, so a bucket is indexed over this many searches. */
const searchesToIndex = 16;

/** Searches the buckets in which many allowlists share an image or a namespace. */
export class BucketSearch {
  readonly #buckets = new Map<readonly Allowlist[], Bucket>();

  /** In order, those of the hits that may admit the fields. Finish or drop one search before starting another. */
  find(hits: Hits, fieldsOf: () => PodField[]): Iterable<Allowlist> {
    if (hits.every((list) => list.length <= maxUnsearched)) return inOrder(hits);
    let fields: PodField[] | undefined;
    const once = () => (fields ??= fieldsOf());
    const sources = hits
      .filter((list) => list.length > 0)
      .map((list) => (list.length <= maxUnsearched ? inOrder([list]).values() : this.#bucketOf(list).find(once)));
    return (sources.length === 1 && sources[0]) || merged(sources);
  }

  #bucketOf(list: readonly Allowlist[]): Bucket {
    const bucket = this.#buckets.get(list) ?? new Bucket(list);
    this.#buckets.set(list, bucket);
    return bucket;
  }
}

/** An allowlist is indexed only once it has been tried and passed over, so an index never makes a lazy one compile. */
class Bucket {
  readonly #allowlists: Allowlist[];
  readonly #index = new FieldIndex();
  #unindexed: number[];

  constructor(allowlists: readonly Allowlist[]) {
    this.#allowlists = inOrder([allowlists]);
    this.#unindexed = [...this.#allowlists.keys()];
  }

  *find(fieldsOf: () => PodField[]): Generator<Allowlist, undefined> {
    const none = Number.POSITIVE_INFINITY;
    const [all, unindexed, passed] = [this.#allowlists, this.#unindexed, new Map<number, Allowlist>()];
    const nextIndexed = unindexed.length < all.length ? this.#index.search(fieldsOf()) : () => none;
    const room = Math.max(maxUnsearched, all.length / searchesToIndex);
    try {
      for (let [at, indexed] = [0, nextIndexed(0)]; ; ) {
        const position = Math.min(unindexed[at] ?? none, indexed);
        const allowlist = all[position];
        if (!allowlist) return;
        yield allowlist;
        if (position === indexed) indexed = nextIndexed(position + 1);
        else {
          at++;
          if (passed.size < room && isCompiled(allowlist)) passed.set(position, allowlist);
        }
      }
    } finally {
      this.#add(passed);
    }
  }

  #add(allowlists: Map<number, Allowlist>): void {
    if (allowlists.size === 0) return;
    for (const [position, allowlist] of allowlists) {
      const admitted = this.#index.adding(position);
      addCriteria(allowlist, admitted);
      addPins(allowlist, admitted);
    }
    // Only the start of the list has been tried, and the rest may be long.
    const tried = this.#unindexed.indexOf([...allowlists.keys()].at(-1) ?? 0) + 1;
    const left = this.#unindexed.slice(0, tried).filter((position) => !allowlists.has(position));
    this.#unindexed = left.concat(this.#unindexed.slice(tried));
  }
}

/** By name, with those that are held last. */
function compareAllowlists(a: Allowlist, b: Allowlist): number {
  return Number(a.terms.held !== undefined) - Number(b.terms.held !== undefined) || compareText(a.name, b.name);
}

export function inOrder(hits: Hits): Allowlist[] {
  const found = new Set<Allowlist>();
  for (const list of hits) for (const allowlist of list) found.add(allowlist);
  return [...found].sort(compareAllowlists);
}

function* merged(sources: Iterator<Allowlist, undefined>[]): Generator<Allowlist> {
  const heads = sources.map((source) => ({ source, value: source.next().value }));
  const seen = new Set<Allowlist>();
  try {
    for (;;) {
      let first: (typeof heads)[number] | undefined;
      for (const head of heads)
        if (head.value && (!first?.value || compareAllowlists(head.value, first.value) < 0)) first = head;
      if (!first?.value) return;
      if (!seen.has(first.value)) yield first.value;
      seen.add(first.value);
      first.value = first.source.next().value;
    }
  } finally {
    for (const source of sources) source.return?.();
  }
}
