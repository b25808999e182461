import { rmSync, writeFileSync } from "node:fs";
import { systemClock } from "../../clients/control/clock.ts";
import { retry } from "../../clients/control/retry.ts";
import { codeOf, HallpassError } from "../../schemas/errors.ts";
import { readUpTo, shownPath } from "./read.ts";

const timeoutMs = 20_000;

/** Two commands at once would each write the file without the other's change. */
export async function locked<T>(path: string, action: () => Promise<T>): Promise<T> {
  // A wrong path is then reported as that of the file, and not of its lock.
  await readUpTo(path, 0);
  const lock = `${path}.lock`;
  const deadline = performance.now() + timeoutMs;
  await retry(() => writeFileSync(lock, "", { flag: "wx" }), {
    clock: systemClock,
    maxDelayMs: 50,
    shouldRetry: (error) => codeOf(error) === "EEXIST" && performance.now() <= deadline,
  }).catch((error: unknown) => {
    if (codeOf(error) !== "EEXIST") throw error;
    throw new HallpassError("unavailable", `${shownPath(lock)} exists. If no other hallpass is running, delete it.`);
  });
  try {
    return await action();
  } finally {
    rmSync(lock, { force: true });
  }
}
