import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

export interface RunOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  signal?: AbortSignal;
}

interface Finished {
  /** `null` if a signal ended it. */
  status: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program without a shell. A failing status is the caller's to judge. */
export async function runToEnd(
  command: string,
  args: readonly string[],
  { input, ...options }: RunOptions = {},
): Promise<Finished> {
  const child = spawn(command, args, options);
  // A program may finish without reading its input.
  child.stdin.on("error", () => undefined).end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status: child.exitCode, stdout, stderr };
}
