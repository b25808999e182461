import { type ChildProcess, spawn } from "node:child_process";
import { devNull } from "node:os";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { KiB } from "../../schemas/limits.ts";
import type { Clock } from "../control/clock.ts";

export interface GitOptions {
  clock: Clock;
  timeoutMs: number;
  /** What to do about a run that takes longer, if raising `git.timeout` would not help. */
  timeoutRemedy?: string;
  /** Its reason becomes the run's error. */
  signal: AbortSignal;
  /** The repository. Without one, git looks for none. */
  gitDir?: string;
  /** These reach git through its environment, and so show in no command line or file. */
  config?: Record<string, string>;
  env?: Record<string, string>;
  /** Text that no error may repeat. */
  secrets?: string[];
  input?: string;
}

const maxErrorLength = 64 * KiB;

const running = new Set<ChildProcess>();
process.once("exit", () => running.forEach(killGroup));

/** Yields git's output, and throws `unavailable` after it unless git succeeded. A reader that stops early ends git. */
export async function* runGit(args: string[], options: GitOptions): AsyncGenerator<Buffer> {
  const { clock, timeoutMs, timeoutRemedy = "Check the network, or raise git.timeout.", signal } = options;
  signal.throwIfAborted();
  const child = start(args, options);
  let [stderr, failure]: [string, unknown] = ["", undefined];
  const ended = new Promise((resolve) => child.once("close", resolve));
  child.once("error", (cause) => (failure = notStarted(cause)));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-maxErrorLength)));
  child.stdin.on("error", () => undefined).end(options.input);

  function stop(reason: unknown): void {
    failure ??= reason;
    killGroup(child);
  }
  const late = `git ${args[0]} did not finish in ${timeoutMs / 1000} s. ${timeoutRemedy}`;
  const cancel = clock.after(timeoutMs, () => stop(new HallpassError("unavailable", late)));
  const onAbort = () => stop(signal.reason);
  signal.addEventListener("abort", onAbort);
  try {
    yield* child.stdout;
    const status = await ended;
    if (failure) throw failure;
    if (status !== 0) throw new HallpassError("unavailable", `git ${args[0]} failed: ${gist(stderr, options)}`);
  } finally {
    cancel();
    signal.removeEventListener("abort", onAbort);
    killGroup(child);
  }
}

/** Of our environment git gets only `PATH`, so that no one's settings, hooks, helpers or logins have a say. */
function start(args: string[], { gitDir = devNull, config = {}, env }: GitOptions) {
  const settings = Object.entries(config).map(([key, value], at) => ({ key, value, variable: `HALLPASS_GIT_${at}` }));
  // A git that is too old for --config-env fails, where it would ignore GIT_CONFIG_COUNT.
  const child = spawn("git", [...settings.map(({ key, variable }) => `--config-env=${key}=${variable}`), ...args], {
    cwd: "/",
    // It gets a process group to be killed by, and no terminal to ask at.
    detached: true,
    env: {
      PATH: process.env.PATH,
      HOME: devNull,
      LC_ALL: "C",
      GIT_DIR: gitDir,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_TERMINAL_PROMPT: "0",
      GIT_LITERAL_PATHSPECS: "1",
      GIT_NO_REPLACE_OBJECTS: "1",
      GIT_ALLOW_PROTOCOL: "",
      ...Object.fromEntries(settings.map(({ variable, value }) => [variable, value])),
      ...env,
    },
  });
  running.add(child);
  return child.once("close", () => running.delete(child));
}

function killGroup(child: ChildProcess): void {
  try {
    if (child.pid && running.has(child)) process.kill(-child.pid, "SIGKILL");
  } catch {
    // It has ended, and we have yet to hear.
  }
}

function notStarted(cause: unknown): HallpassError {
  const message =
    codeOf(cause) === "ENOENT"
      ? "the git program is not on PATH. Install git 2.31 or later."
      : `git could not be started: ${messageOf(cause)}`;
  return new HallpassError("unavailable", message, { cause });
}

/** One line, without git's boilerplate. A server chooses part of it, and may repeat what it was sent. */
function gist(stderr: string, { secrets = [] }: GitOptions): string {
  const lines = secrets
    .reduce((text, secret) => text.replaceAll(secret, "[secret]"), stderr)
    .split(/[\r\n]+/)
    .map((line) => line.replace(/^(fatal|error): /, "").trim())
    .filter((line) => !/^($|@|hint:|Please make sure you have|and the repository exists)/.test(line));
  return lines.slice(-3).join(" ").slice(-400) || "it gave no reason";
}
