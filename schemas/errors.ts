/**
 * - `usage`: the command line is wrong.
 * - `invalid`: an input is malformed. Trying again will not help.
 * - `untrusted`: an input is well formed, but no trusted key signed it.
 * - `unavailable`: a program or a service is missing or down. It may come back.
 */
export type ErrorCode = "usage" | "invalid" | "untrusted" | "unavailable";

/** An expected failure, whose message is written for the user. */
export class HallpassError extends Error {
  override readonly name = "HallpassError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** A service has said how long to stay away. */
export class Postponed extends HallpassError {
  readonly afterMs: number;

  constructor(message: string, afterMs: number, options?: ErrorOptions) {
    super("unavailable", message, options);
    this.afterMs = afterMs;
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  if (
    error instanceof Error &&
    "path" in error &&
    "syscall" in error &&
    error.syscall === "open" &&
    codeOf(error) === "ENOENT"
  ) {
    return `${error.path}: no such file or directory. Put it there, or correct the path in the configuration.`;
  }
  return error instanceof Error ? error.message || error.name : String(error);
}

/** The `code` that Node and most client libraries put on their errors. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
