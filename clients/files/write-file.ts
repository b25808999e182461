import { existsSync, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** Replaces a file in one step. By default only its owner can read it, from its first byte on. */
export function replaceFile(path: string, content: string | Uint8Array, mode = 0o600): string {
  const target = existsSync(path) ? realpathSync(path) : path;
  // The runtime wrapper cannot spare the time to load node:crypto. A name that is taken fails, and is never followed.
  const draft = join(dirname(target), `.${basename(target)}.${Math.random().toString(36).slice(2)}`);
  mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(draft, content, { mode, flag: "wx" });
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
  return path;
}
