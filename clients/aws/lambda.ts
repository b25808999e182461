import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { HallpassError } from "../../schemas/errors.ts";
import { jsonOrNothing } from "../json.ts";
import "./quiet.ts";

export type Invoke = (name: string, payload: unknown) => Promise<unknown>;

/** Longer than any function may run. */
const patienceMs = 16 * 60_000;

/** Invokes a function and waits for its result. The work queue does the retrying. */
export function lambdaInvoker(): Invoke {
  const client = new LambdaClient({ maxAttempts: 1, requestHandler: { connectionTimeout: 5000 } });
  return async (name, payload) => {
    const command = new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(payload) });
    const { FunctionError, Payload } = await client.send(command, { abortSignal: AbortSignal.timeout(patienceMs) });
    const text = Payload?.transformToString() ?? "";
    // A function's own failure still comes with the status 200.
    if (FunctionError) throw new HallpassError("unavailable", `${name} failed: ${text.slice(0, 500)}`);
    return jsonOrNothing(text);
  };
}
