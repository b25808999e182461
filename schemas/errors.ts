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
  if (!(error instanceof Error)) return String(error);
  return (error.name === "NatsError" && explainNats(error)) || error.message || error.name;
}

export const natsStorageRemedy = "Give NATS a larger disk, raise max_file_store if it is set, and restart NATS.";

/** On a full disk NATS hangs or turns JetStream off, and tells only its own log why. */
export const natsSilenceAdvice =
  "See NATS's log, and check its disk: if that is full, free or enlarge it, and restart NATS.";

/** The library's message is often a bare code, such as `503`, whichever call failed. */
function explainNats(error: Error & { api_error?: { description?: string } }): string | undefined {
  const said = error.api_error?.description;
  if (said === undefined) {
    if (codeOf(error) === "TIMEOUT") return `NATS did not answer in time. ${natsSilenceAdvice}`;
    if (codeOf(error) !== "503") return undefined;
    return `NATS's JetStream is off, or lacks a stream that a worker makes (503). ${natsSilenceAdvice}`;
  }
  if (/insufficient (storage|resources)|resource limits exceeded|no space left|disk quota/i.test(said))
    return `NATS's disk is full, or its storage limit is reached (${said}). ${natsStorageRemedy}`;
  if (/maximum bytes exceeded/i.test(said))
    return `A stream has used its share of NATS's disk (${said}). Check that a worker runs. If one does: ${natsStorageRemedy}`;
  if (/jetstream not enabled|temporarily unavailable|error creating store/i.test(said))
    return `NATS said: ${said}. ${natsSilenceAdvice}`;
  return `NATS said: ${said}`;
}

/** The `code` that Node and most client libraries put on their errors. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
