import type { JobPorts } from "../runtime/jobs.ts";
import { Executables } from "./executables.ts";
import { Scanner } from "./scanner.ts";
import { Scope } from "./scope.ts";

export { inventoryReporter } from "./reporter.ts";
export { scopePoll } from "./scope.ts";

export async function setUp({ config, root, clock, signal }: JobPorts) {
  const executables = new Executables(config.inventory.skipModules);
  const scanner = new Scanner({ root, executables, timeoutMs: 20_000, clock, signal });
  return { scope: new Scope(), executables, scanner, intervalMs: config.inventory.every };
}
