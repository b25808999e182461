import { spawnSync } from "node:child_process";
import { HallpassError } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";

/** Runs git in the checkout. It returns bytes, since an allowlist may be UTF-16. */
export function git(args: string[], input?: string): Buffer {
  // A runner makes the checkout as root, and the image's user is another. Only its top is trusted.
  const settings = ["-c", `safe.directory=${process.cwd()}`];
  const env = { ...process.env, GIT_TERMINAL_PROMPT: "0" };
  const { status, stdout, stderr, error } = spawnSync("git", [...settings, ...args], {
    input,
    env,
    maxBuffer: 1024 * MiB,
  });
  if (status === 0) return stdout;
  throw new HallpassError("unavailable", `git ${args[0]} failed. ${stderr?.toString().trim() || error?.message || ""}`);
}

export function gitText(args: string[], input?: string): string {
  return git(args, input).toString().trim();
}
