import { type Controller, type RunnerPorts, runController } from "../../../clients/control/controller.ts";

/** Given its ports, a row is a controller, a task that runs until the signal aborts, or not wanted. */
type Row<Ports> = (ports: Ports) => Controller | Promise<void> | undefined;

interface Module<Ports, Shared> {
  /** Makes what the module's rows share. `close` is called however they end. */
  setUp(ports: Ports): Promise<Shared & { close?(): void }>;
}

/** Loads a module only when its rows are to run, and runs them side by side. A task that fails ends the agent. */
export function onDemand<Ports, Shared, Exports>(
  load: () => Promise<Exports & Module<Ports, Shared>>,
  rowsOf: (exports: Exports) => Row<NoInfer<Ports & RunnerPorts & Shared>>[],
): (ports: Ports & RunnerPorts) => Promise<void> {
  return async (ports) => {
    const module = await load();
    const shared = await module.setUp(ports);
    try {
      const rows = rowsOf(module).map((row) => row({ ...ports, ...shared }));
      await Promise.all(rows.map((it) => (it instanceof Promise ? it : it && runController(it, ports))));
      for (const it of rows) if (it && "finalize" in it) await it.finalize?.();
    } finally {
      shared.close?.();
    }
  };
}
