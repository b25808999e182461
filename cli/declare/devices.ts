import type { Command } from "commander";
import { wrapperSocket } from "../../schemas/messages/runtime-spec.ts";
import { lazily } from "./options.ts";

export function declareDeviceCommands(program: Command): void {
  const cdi = program.command("cdi").description("work with CDI devices");
  cdi
    .command("apply")
    .description("print an OCI config.json with some devices' edits applied")
    .argument("[config]", "the container's config.json, or - for standard input")
    .requiredOption("--spec <path...>", "files or folders of CDI specs; a later folder wins")
    .requiredOption("--device <name...>", "devices, as vendor.com/class=name")
    .action(lazily(async () => (await import("../commands/cdi.ts")).apply));
  cdi
    .command("install-wrapper")
    .description("put the runtime wrapper in a folder of this node")
    .argument("<folder>")
    .option("--runtime <program>", "the real runtime", "runc")
    .option("--socket <file>", "the node agent's", wrapperSocket)
    .action(lazily(async () => (await import("../commands/install-wrapper.ts")).install));
}
