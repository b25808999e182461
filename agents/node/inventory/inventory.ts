import { pause } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { noProcesses } from "../../../schemas/inventory.ts";
import type { JobContext } from "../jobs.ts";
import { Scope } from "../scope.ts";
import { Executables } from "./executables.ts";
import { passReporter } from "./reporter.ts";
import { Scanner } from "./scanner.ts";

/** Pods start in bursts, and each changes the scope. */
const leastGapMs = 1000;
const podPatienceMs = 20_000;

/** Reports what the pods in scope run, until the signal aborts. */
export async function runInventory({ config, root, gateway, log, signal }: JobContext): Promise<void> {
  const scope = new Scope(gateway, log);
  const executables = new Executables(config.inventory.skipModules);
  const scanner = new Scanner({ root, executables, patienceMs: podPatienceMs });
  const report = passReporter(scope, gateway, config.inventory.every);
  let told = "";

  async function makePass(): Promise<void> {
    const pass = scope.isKnown ? await scanner.scan(scope) : undefined;
    const figures = { ...(pass?.counters ?? noProcesses()), opened: executables.opened };
    log[JSON.stringify(figures) === told ? "debug" : "info"](
      figures,
      pass ? "made a pass" : "made no pass, for want of a scope",
    );
    told = JSON.stringify(figures);
    passes.requestIn(config.inventory.every);
    if (pass && scope.isKnown) await report(pass);
  }

  const passes: Rerunner = new Rerunner(
    async () => {
      await makePass();
      await pause(Math.min(leastGapMs, config.inventory.every), signal);
    },
    (error) => log.warn({ error: messageOf(error) }, "a pass was lost, and will be made again"),
    signal,
  );
  passes.request();
  await scope.follow(passes.request, signal);
}
