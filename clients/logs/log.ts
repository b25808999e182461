import { type Logger, pino } from "pino";
import { isoTime } from "../../schemas/time.ts";

export type Log = Pick<Logger, "debug" | "info" | "warn" | "error">;

const gatherMs = 20;

/** JSON lines on standard error. `HALLPASS_LOG_LEVEL` sets the level. */
export function createLog(name: string): Log {
  return pino(
    {
      name,
      level: process.env.HALLPASS_LOG_LEVEL || "info",
      base: undefined,
      timestamp: () => `,"time":"${isoTime(Date.now())}"`,
      formatters: { level: (level) => ({ level }) },
    },
    gathering(process.stderr),
  );
}

export const silentLog: Log = pino({ level: "silent" }, process.stderr);

/** A write for each line would cost a busy webhook a system call for each review. */
function gathering(stream: NodeJS.WriteStream): { write(line: string): void } {
  let lines = "";
  const flush = () => {
    if (lines) stream.write(lines);
    lines = "";
  };
  process.on("exit", flush);
  return {
    write(line) {
      if (!lines) setTimeout(flush, gatherMs).unref();
      lines += line;
    },
  };
}
