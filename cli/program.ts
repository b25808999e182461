import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { declareDeviceCommands } from "./declare/devices.ts";
import { declareFileCommands } from "./declare/files.ts";
import { declareFleetCommands } from "./declare/fleet.ts";
import { declareOperatorCommands } from "./declare/operator.ts";
import { declareRolloutCommands } from "./declare/rollouts.ts";
import { declareServers } from "./declare/servers.ts";

/** Declares the commands. Each one's code is loaded only when it runs, so that `check` starts quickly. */
export function createProgram(): Command {
  const program = new Command("hallpass")
    .description("Admit exactly the privileged workloads that you approved.")
    .version(manifest.version)
    .showHelpAfterError("Add --help for usage.")
    .exitOverride();

  declareFileCommands(program);
  declareDeviceCommands(program);
  declareOperatorCommands(program);
  declareFleetCommands(program);
  declareRolloutCommands(program);
  declareServers(program);
  return program;
}
