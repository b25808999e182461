import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "../../clients/control/clock.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";

export interface Launch {
  command: string;
  args: readonly string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

interface Running {
  child: ChildProcess;
  ended: Promise<unknown>;
}

const stopMs = 3000;
const startMs = 90_000;

/** Remembers the last line that it is sent, and kills those processes when its input closes, as it does if we die. */
const reaperScript = 'while read -r line; do pids="$line"; done; [ -z "$pids" ] || kill -9 $pids';

/** Named child processes, each with a log file. None outlives this process, even if it is killed outright. */
export class Processes {
  /** Called when a process ends that was not asked to. */
  onExit: (name: string, message: string) => void = () => undefined;

  readonly #logs: string;
  readonly #running = new Map<string, Running>();
  readonly #launches = new Map<string, Launch>();
  readonly #reaper = spawn("/bin/sh", ["-c", reaperScript], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  readonly #failures = new Map<string, string>();

  constructor(logs: string) {
    this.#logs = logs;
    mkdirSync(logs, { recursive: true });
    this.#reaper.stdin.on("error", () => undefined);
  }

  get pids(): Record<string, number> {
    return Object.fromEntries(
      [...this.#running].flatMap(([name, { child }]) => (child.pid ? [[name, child.pid]] : [])),
    );
  }

  logOf(name: string): string {
    return join(this.#logs, `${name}.log`);
  }

  /** Without `launch`, starts a stopped process as it was started before. */
  start(name: string, launch = this.#launches.get(name)): void {
    if (!launch || this.#running.has(name)) throw new Error(`${name} cannot be started now`);
    this.#failures.delete(name);
    const log = openSync(this.logOf(name), this.#launches.has(name) ? "a" : "w");
    const { command, args, cwd, env } = launch;
    // In a group of its own, it does not get the terminal's Ctrl-C, and so can be stopped in its turn.
    const child = spawn(command, args, {
      cwd,
      env: { ...process.env, ...env },
      detached: true,
      stdio: ["ignore", log, log],
    });
    closeSync(log);

    const ended = new Promise<string>((resolve) => {
      child.on("exit", (status, signal) => resolve(`${name} stopped (${signal ?? `status ${status}`})`));
      child.on("error", (error) => resolve(`${name} could not start: ${messageOf(error)}`));
    }).then((what) => this.#onEnd(name, child, what));
    this.#launches.set(name, launch);
    this.#running.set(name, { child, ended });
    this.#tellReaper();
  }

  /** Polls until `isReady`. It fails at once if any process dies meanwhile. */
  async waitUntil(name: string, isReady: () => Promise<unknown>, signal?: AbortSignal): Promise<void> {
    const deadline = performance.now() + startMs;
    for (let lastError = ""; ; await systemClock.sleep(50, signal)) {
      signal?.throwIfAborted();
      for (const failure of this.#failures.values()) throw new HallpassError("unavailable", failure);
      try {
        if (await isReady()) return;
      } catch (error) {
        lastError = `: ${messageOf(error)}`;
      }
      if (performance.now() > deadline) {
        throw new HallpassError(
          "unavailable",
          `${name} was not ready in ${startMs / 1000} s${lastError}. ${this.#tail(name)}`,
        );
      }
    }
  }

  waitForLog(name: string, text: string, signal: AbortSignal): Promise<void> {
    return this.waitUntil(name, async () => readFileSync(this.logOf(name), "utf8").includes(text), signal);
  }

  async stop(name: string, signal: NodeJS.Signals = "SIGTERM", graceMs = stopMs): Promise<void> {
    const running = this.#running.get(name);
    if (!running) return;
    running.child.kill(signal);
    const timer = setTimeout(() => running.child.kill("SIGKILL"), graceMs);
    await running.ended;
    clearTimeout(timer);
  }

  /** Stops them in the reverse of the order in which they first started. */
  async stopAll(): Promise<void> {
    for (const name of [...this.#launches.keys()].reverse()) await this.stop(name);
    this.#reaper.stdin.end();
  }

  #onEnd(name: string, child: ChildProcess, what: string): void {
    this.#running.delete(name);
    this.#tellReaper();
    if (child.killed) return;
    const failure = `${what}. ${this.#tail(name)}`;
    this.#failures.set(name, failure);
    this.onExit(name, failure);
  }

  #tail(name: string): string {
    if (!existsSync(this.logOf(name))) return "Its log has been deleted.";
    const lines = readFileSync(this.logOf(name), "utf8").trimEnd().split("\n").slice(-5);
    return [`Its log, ${this.logOf(name)}, ends:`, ...lines.map((line) => line.slice(0, 400))].join("\n  ");
  }

  #tellReaper(): void {
    this.#reaper.stdin.write(`${Object.values(this.pids).join(" ")}\n`);
  }
}
