import { systemClock } from "../../clients/control/clock.ts";
import { createLog } from "../../clients/logs/log.ts";
import { filesOf, readSetup, type Setup } from "../../functions/hosts/setup.ts";
import { runWorker } from "../../functions/hosts/worker.ts";
import { readPipelineConfig } from "../config/read.ts";
import { untilInterrupted } from "../process/interruption.ts";
import { withReloads } from "../process/reloads.ts";

export async function worker({ config, dispatch }: { config: string; dispatch?: boolean }): Promise<void> {
  if (dispatch) {
    const [settings, { runDispatcher }] = await Promise.all([
      readPipelineConfig(config),
      import("../../functions/hosts/aws/dispatcher.ts"),
    ]);
    return untilInterrupted((signal) => runDispatcher(settings, createLog("dispatcher"), signal));
  }
  const log = createLog("worker");
  let previous: Setup | undefined;
  return untilInterrupted((signal) =>
    withReloads({
      load: async () => readSetup(await readPipelineConfig(config)),
      filesOf: (setup) => [config, ...filesOf(setup.config)],
      run: (setup, signal, fault) =>
        runWorker(setup, log, signal, fault, { previous }).finally(() => (previous = setup)),
      clock: systemClock,
      log,
      signal,
    }),
  );
}
