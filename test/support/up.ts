import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { commandFile } from "../../infra/programs/package-root.ts";

/** Whether a process still runs. One that only waits to be reaped does not. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Starts `up` in a process group of its own, as a shell would, and waits for `stack.json`. */
export async function up(dir: string, ...args: string[]) {
  const child = spawn(process.execPath, [commandFile, "up", "--dir", dir, ...args], { detached: true });
  const ended = once(child, "close");
  const chunks = [];
  const output = () => chunks.join("");
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
  onTestFinished(async () => void (child.kill() && (await ended)));

  await expect.poll(() => child.exitCode !== null || output().includes("Ctrl-C"), { timeout: 120_000 }).toBe(true);
  expect(child.exitCode, output()).toBeNull();
  const stack = JSON.parse(readFileSync(`${dir}/stack.json`, "utf8"));
  return {
    stack,
    output,
    survivors: () => Object.values(stack.pids).filter(isRunning),
    async signal(name) {
      process.kill(-child.pid, name);
      return (await ended)[0];
    },
  };
}
