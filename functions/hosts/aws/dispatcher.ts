import { lambdaInvoker } from "../../../clients/aws/lambda.ts";
import type { Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { countWaiting, ensureStreams } from "../../../clients/nats/streams.ts";
import { pause } from "../../../clients/pause.ts";
import { awsNames, dispatcherLog } from "../../../schemas/aws.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { PipelineConfig } from "../../../schemas/pipeline-config.ts";
import { functions } from "../../table.ts";
import { serve } from "../serve.ts";
import { Batcher } from "./batcher.ts";

const backlogEveryMs = 60_000;

/** Lambda has no NATS trigger. This pulls each function's messages, invokes it, and acknowledges what succeeded. */
export async function runDispatcher(config: PipelineConfig, log: Log, signal: AbortSignal): Promise<void> {
  const connection = await Connection.open(config.nats, { name: "hallpass dispatcher", log, signal });
  const invoke = lambdaInvoker();
  const prepare = () => ensureStreams(connection, config.nats.replicas);
  log.info({ stack: config.aws.name }, "the dispatcher has started");
  try {
    await Promise.all([
      ...functions.map((fn) => {
        const { handle } = new Batcher(awsNames.lambda(config.aws.name, fn.name), invoke, config.retryDelays, log);
        return serve(fn, { connection, prepare, handle, log }, signal);
      }),
      reportBacklog(connection, log, signal),
    ]);
  } finally {
    await connection.close();
  }
}

/** Without this line the alarm goes off too, so it also tells of a dispatcher that has lost NATS. */
async function reportBacklog(connection: Connection, log: Log, signal: AbortSignal): Promise<void> {
  for (await pause(1000, signal); !signal.aborted; await pause(backlogEveryMs, signal)) {
    await countWaiting(connection).then(
      (backlog) => log.info({ backlog }, dispatcherLog.backlog),
      (error: unknown) => log.warn({ error: messageOf(error) }, "cannot count the backlog"),
    );
  }
}
