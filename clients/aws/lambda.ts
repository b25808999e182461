import { InvokeCommand, LambdaClient, TooManyRequestsException } from "@aws-sdk/client-lambda";
import { HallpassError } from "../../schemas/errors.ts";
import { systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { jsonOrNothing } from "../json.ts";
import { transport } from "./sdk.ts";

export type Invoke = (name: string, payload: unknown) => Promise<unknown>;

/** Longer than any function may run. */
const timeoutMs = 16 * 60_000;

/** Invokes a function and waits for its result. The work queue does the retrying. */
export function lambdaInvoker(): Invoke {
  const client = new LambdaClient({ maxAttempts: 1, ...transport() });

  return async (name, payload) => {
    const command = new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(payload) });
    const signal = AbortSignal.timeout(timeoutMs);
    const { FunctionError, Payload } = await retry(() => client.send(command, { abortSignal: signal }), {
      clock: systemClock,
      signal,
      // Being throttled is no fault of the message, and must not use up its attempts.
      shouldRetry: (error) => error instanceof TooManyRequestsException,
    });
    const text = Payload?.transformToString() ?? "";
    // A function's own failure still comes with the status 200.
    if (FunctionError) throw new HallpassError("unavailable", `${name} failed: ${text.slice(0, 500)}`);
    return jsonOrNothing(text);
  };
}
