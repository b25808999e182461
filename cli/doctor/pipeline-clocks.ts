import { workerReading } from "../../rules/status/clocks.ts";
import type { ClockReading } from "../../rules/status/doctor/clocks.ts";
import { isRunning } from "../../rules/status/doctor/workers.ts";
import { cannotTell } from "./check.ts";
import type { PipelineFacts } from "./pipeline.ts";

export async function pipelineClocks(pipeline: PipelineFacts) {
  const [{ clock }, workers] = await Promise.all([pipeline.nats.trialWrite(), pipeline.workers()]);
  if (!clock) throw cannotTell("NATS's clock cannot be read. See the check nats-storage.");
  const readings: ClockReading[] = [{ whose: "this machine", aheadMs: -clock.aheadMs, errorMs: clock.errorMs }];
  if (isRunning(workers)) readings.push({ whose: "a worker", ...workerReading(workers.value, workers.storedAt) });
  return { reference: "NATS", readings };
}
