import { type Logger, pino } from "pino";
import { isoTime } from "../../schemas/time.ts";

export type Log = Pick<Logger, "debug" | "info" | "warn" | "error">;

const gatherMs = 20;
let lines = "";

/** JSON lines on standard error. `HALLPASS_LOG_LEVEL` sets the level. */
export function createLog(name: string): Log {
  process.off("exit", flushLogs).on("exit", flushLogs);
  return pino(
    {
      name,
      level: process.env.HALLPASS_LOG_LEVEL || "info",
      base: undefined,
      timestamp: () => `,"time":"${isoTime(Date.now())}"`,
      formatters: { level: (level) => ({ level }) },
    },
    { write: gather },
  );
}

/** A write for each line would cost a busy webhook a system call for each review. */
function gather(line: string): void {
  if (!lines) setTimeout(flushLogs, gatherMs).unref();
  lines += line;
}

export function flushLogs(): void {
  if (lines) process.stderr.write(lines);
  lines = "";
}
