/** As `flatMap` for at most one result each, and several times quicker. A review walks hundreds of items. */
export function collect<T, R>(items: Iterable<T> | undefined, resultFor: (item: T) => R | undefined): R[] {
  const results: R[] = [];
  for (const item of items ?? []) {
    const result = resultFor(item);
    if (result !== undefined) results.push(result);
  }
  return results;
}

/** Cuts items, in order, into lists that each stay within `room`. An item that is larger gets a list to itself. */
export function inBatches<T>(items: Iterable<T>, sizeOf: (item: T) => number, room: number): T[][] {
  const batches: T[][] = [];
  let used = Number.POSITIVE_INFINITY;
  for (const item of items) {
    const size = sizeOf(item);
    if (used + size > room) {
      batches.push([]);
      used = 0;
    }
    batches.at(-1)?.push(item);
    used += size;
  }
  return batches;
}

/** As an item of a JSON list. */
export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value)) + 1;
}

/** Whether two lists hold the very same things, in the same order. */
export function areSame(a: readonly unknown[], b: readonly unknown[]): boolean {
  return a.length === b.length && a.every((item, at) => item === b[at]);
}

/** Adds to a list in a map, unless the value is already its last. */
export function append<Key, T>(lists: Map<Key, T[]>, key: Key, value: T): void {
  const list = lists.get(key);
  if (!list) lists.set(key, [value]);
  else if (list.at(-1) !== value) list.push(value);
}
