import { type Logger, pino } from "pino";

export type Log = Pick<Logger, "debug" | "info" | "warn" | "error">;

/** JSON lines on standard error. `HALLPASS_LOG_LEVEL` sets the level. */
export function createLog(name: string): Log {
  return pino(
    {
      name,
      level: process.env.HALLPASS_LOG_LEVEL || "info",
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    process.stderr,
  );
}

export const silentLog: Log = pino({ level: "silent" }, process.stderr);
