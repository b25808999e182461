import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../../../../clients/control/clock.ts";
import { messageOf } from "../../../../schemas/errors.ts";

/** It only ends a wait that has failed. */
const patienceMs = 45_000;

export function same(what: string, actual: unknown, expected: unknown): void {
  if (!isDeepStrictEqual(actual, expected))
    throw new Error(`${what}: ${JSON.stringify(actual)}, and not ${JSON.stringify(expected)}`);
}

/** Returns what `attempt` gives when it first does not throw. */
export async function eventually<T>(attempt: () => Promise<T>, maxMs = patienceMs): Promise<T> {
  for (const deadline = performance.now() + maxMs; ; await systemClock.sleep(150)) {
    try {
      return await attempt();
    } catch (error) {
      if (performance.now() > deadline) throw new Error(`after ${maxMs / 1000} s, ${messageOf(error)}`);
    }
  }
}

export function becomes(what: string, read: () => unknown, expected: unknown, maxMs?: number): Promise<void> {
  return eventually(async () => same(what, await read(), expected), maxMs);
}

/** A command must have this exit status, and print each of these. */
export function ended({ status, stdout, stderr }, expected: number, ...texts: string[]): void {
  const output = stdout + stderr;
  if (status !== expected) throw new Error(`exit ${status}, and not ${expected}: ${output}`);
  for (const text of texts) if (!output.includes(text)) throw new Error(`the output lacks "${text}": ${output}`);
}
