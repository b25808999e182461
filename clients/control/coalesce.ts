/**
 * Gives each caller the result of a run that begins after its call. Runs never overlap, and all who call during one
 * share the next.
 */
export function coalesce<T>(task: () => Promise<T>): () => Promise<T> {
  let last: Promise<T> | undefined;
  let next: Promise<T> | undefined;
  return () =>
    (next ??= Promise.allSettled([last]).then(() => {
      next = undefined;
      last = task();
      return last;
    }));
}
