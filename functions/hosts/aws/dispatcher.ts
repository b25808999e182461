import { lambdaInvoker } from "../../../clients/aws/lambda.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { type RunnerPorts, runController } from "../../../clients/control/controller.ts";
import type { Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { countWaiting, ensureStreams } from "../../../clients/nats/streams.ts";
import { awsNames, dispatcherLog } from "../../../schemas/config/aws.ts";
import type { PipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import { functions } from "../../table.ts";
import { serve } from "../serve.ts";
import { batcher } from "./batcher.ts";
import { refuseGitSources } from "./refuse-git.ts";

/** Lambda has no NATS trigger. This pulls each function's messages, invokes it, and acknowledges what succeeded. */
export async function runDispatcher(config: PipelineConfig, log: Log, signal: AbortSignal): Promise<void> {
  refuseGitSources(config);
  const connection = await Connection.open(config.nats, { name: "hallpass dispatcher", log, signal });
  const invoke = lambdaInvoker();
  const prepare = () => ensureStreams(connection, config.nats.replicas);
  const ports = { clock: systemClock, log, signal };
  log.info({ stack: config.aws.name }, "the dispatcher has started");
  try {
    await Promise.all([
      ...functions.map((fn) => {
        const handle = batcher(awsNames.lambda(config.aws.name, fn.name), config.retryDelays, { invoke, ...ports });
        return serve(fn, { connection, prepare, handle, ...ports });
      }),
      reportBacklog(connection, ports),
    ]);
  } finally {
    await connection.close();
  }
}

/** Without this line the alarm goes off too, so it also tells of a dispatcher that has lost NATS. */
async function reportBacklog(connection: Connection, ports: RunnerPorts): Promise<void> {
  const reconcile = async () => ports.log.info({ backlog: await countWaiting(connection) }, dispatcherLog.backlog);
  await ports.clock.sleep(1000, ports.signal);
  await runController({ name: "backlog", resyncMs: 60_000, warning: "cannot count the backlog", reconcile }, ports);
}
