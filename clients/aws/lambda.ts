import { InvokeCommand, LambdaClient, TooManyRequestsException } from "@aws-sdk/client-lambda";
import { HallpassError } from "../../schemas/errors.ts";
import { jsonOrNothing } from "../json.ts";
import { backoffMs, pause } from "../pause.ts";
import { requestHandler } from "./sdk.ts";

export type Invoke = (name: string, payload: unknown) => Promise<unknown>;

/** Longer than any function may run. */
const patienceMs = 16 * 60_000;

/** Invokes a function and waits for its result. The work queue does the retrying. */
export function lambdaInvoker(): Invoke {
  const client = new LambdaClient({ maxAttempts: 1, requestHandler: requestHandler() });

  /** Being throttled is no fault of the message, and must not use up its attempts. */
  async function send(command: InvokeCommand) {
    const abortSignal = AbortSignal.timeout(patienceMs);
    for (let refusals = 1; ; await pause(backoffMs(refusals++), abortSignal)) {
      try {
        return await client.send(command, { abortSignal });
      } catch (error) {
        if (!(error instanceof TooManyRequestsException) || abortSignal.aborted) throw error;
      }
    }
  }

  return async (name, payload) => {
    const { FunctionError, Payload } = await send(
      new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(payload) }),
    );
    const text = Payload?.transformToString() ?? "";
    // A function's own failure still comes with the status 200.
    if (FunctionError) throw new HallpassError("unavailable", `${name} failed: ${text.slice(0, 500)}`);
    return jsonOrNothing(text);
  };
}
