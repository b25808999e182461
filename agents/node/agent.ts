import type { Log } from "../../clients/logs/log.ts";
import { pause } from "../../clients/pause.ts";
import { Rerunner } from "../../clients/rerunner.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { noProcesses } from "../../schemas/inventory.ts";
import type { NodeAgentConfig } from "../../schemas/node-config.ts";
import { unitMs } from "../../schemas/time.ts";
import { cgroupFolder } from "./cgroup-root.ts";
import { Gateway } from "./gateway.ts";
import { Executables } from "./inventory/executables.ts";
import { reportPass } from "./inventory/reporter.ts";
import { Scanner } from "./inventory/scanner.ts";
import { Scope } from "./scope.ts";

/** Pods start in bursts, and each changes the scope. */
const leastGapMs = 1000;
const podPatienceMs = 20_000;

/** Observes what both its own configuration and its gateway allow, until the signal aborts. */
export async function runNodeAgent(config: NodeAgentConfig, log: Log, signal: AbortSignal): Promise<void> {
  if (process.platform !== "linux") throw new HallpassError("unavailable", "The node agent runs only on Linux.");
  const root = config.cgroupRoot === undefined ? undefined : cgroupFolder(config.cgroupRoot);
  log.info({ may: config.may, cgroupRoot: root }, "the node agent has started");
  if (!config.may.scan) {
    log.warn("its configuration lets it do nothing. Set may.scan");
    while (!signal.aborted) await pause(unitMs.h, signal);
    return;
  }
  const gateway = new Gateway(config, signal);
  const scope = new Scope(gateway, log);
  const executables = new Executables(config.inventory.skipModules);
  const scanner = new Scanner({ root, executables, patienceMs: podPatienceMs });
  let told = "";

  async function makePass(): Promise<void> {
    const pass = scope.isKnown ? await scanner.scan(scope) : undefined;
    const figures = { ...(pass?.counters ?? noProcesses()), opened: executables.opened };
    log[JSON.stringify(figures) === told ? "debug" : "info"](
      figures,
      pass ? "made a pass" : "made no pass, for want of a scope",
    );
    told = JSON.stringify(figures);
    if (pass && scope.isKnown) await reportPass(pass, scope, gateway);
  }

  const passes: Rerunner = new Rerunner(
    async () => {
      await makePass();
      passes.requestIn(config.inventory.every);
      await pause(leastGapMs, signal);
    },
    (error) => log.warn({ error: messageOf(error) }, "a pass was lost, and will be made again"),
    signal,
  );
  passes.request();
  await scope.follow(passes.request, signal);
}
