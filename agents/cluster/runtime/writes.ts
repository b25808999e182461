import pMap from "p-map";
import type { Result } from "../../../clients/control/controller.ts";
import { hasStatus } from "../../../clients/kubernetes/api.ts";
import type { Reflected, Reflector } from "../../../clients/kubernetes/reflector.ts";
import { messageOf } from "../../../schemas/errors.ts";

export interface Write {
  /** The file or object that it is for. */
  subject: string;
  run(): Promise<unknown>;
}

/** Why the API server did not take a write, by its subject. */
export type WriteFailures = ReadonlyMap<string, unknown>;

/**
 * Makes each step's writes a few at a time, and one that fails holds up no other. Once the signal aborts, another replica
 * may lead, and no more are started.
 */
export async function applyWrites(steps: Write[][], signal: AbortSignal): Promise<WriteFailures> {
  const failures = new Map<string, unknown>();
  for (const writes of steps) {
    signal.throwIfAborted();
    const attempt = ({ subject, run }: Write) => run().catch((error: unknown) => failures.set(subject, error));
    await pMap(writes, attempt, { concurrency: 8, signal });
  }
  return failures;
}

/** A conflict, or an object that has gone, says only that the cache was a moment behind. Any other failure is thrown. */
export function requeueAfter(failures: WriteFailures): Result {
  if ([...failures.values()].every((error) => hasStatus(error, 409) || hasStatus(error, 404)))
    return failures.size > 0 ? { requeueAfterMs: 500 } : undefined;
  const first = [...failures].slice(0, 5).map(([subject, error]) => `${subject}: ${messageOf(error)}`);
  throw new Error(first.join("; "));
}

/** An object that has changed since it was seen is not deleted. */
export function deletesOf(
  objects: Iterable<[string, Reflected<unknown>]>,
  from: Pick<Reflector<unknown>, "delete">,
): Write[] {
  return [...objects].map(([name, { version }]) => ({ subject: name, run: () => from.delete(name, version) }));
}
