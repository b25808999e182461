import { rmSync } from "node:fs";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { once } from "../control/once.ts";

const prefix = "hallpass-git-";
const wholly = { recursive: true, force: true, maxRetries: 3 };

const made = new Set<string>();
process.once("exit", () => {
  for (const folder of made) rmSync(folder, wholly);
});

/** A private folder that lasts no longer than this process. */
export async function makeScratch(): Promise<string> {
  await sweep();
  const folder = await mkdtemp(resolve(tmpdir(), `${prefix}${process.pid}-`)).catch((cause: unknown) => {
    const message = `there is nowhere to keep a clone (${messageOf(cause)}). Set TMPDIR to a writable folder.`;
    throw new HallpassError("unavailable", message, { cause });
  });
  made.add(folder);
  return folder;
}

export async function removeScratch(folder: string): Promise<void> {
  await rm(folder, wholly).then(
    () => made.delete(folder),
    () => undefined,
  );
}

/** A killed process leaves its clones. In a container, the one that follows it has the same id. */
const sweep = once(async () => {
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const pid = name.startsWith(prefix) ? Number.parseInt(name.slice(prefix.length), 10) : 0;
    if (pid > 0 && (pid === process.pid || hasEnded(pid))) await removeScratch(join(tmpdir(), name));
  }
});

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
