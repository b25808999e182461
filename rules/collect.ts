/** As `flatMap` for at most one result each, and several times quicker. A review walks hundreds of items. */
export function collect<T, R>(items: readonly T[] | undefined, resultFor: (item: T) => R | undefined): R[] {
  const results: R[] = [];
  for (const item of items ?? []) {
    const result = resultFor(item);
    if (result !== undefined) results.push(result);
  }
  return results;
}
