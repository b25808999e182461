import type { Command } from "commander";
import { collect, lazily, namespaceOption, outputOption, profileOption, registryOption } from "./options.ts";

/** The commands that work on files. */
export function declareFileCommands(program: Command): void {
  program
    .command("check")
    .description("give admission's verdict on workloads, offline")
    .argument("<manifest...>", "files, folders, or - for standard input")
    .option("--allowlist <path>", "a file or folder of allowlists; may be repeated", collect)
    .addOption(profileOption())
    .addOption(namespaceOption())
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/check.ts")).check));

  program
    .command("generate")
    .description("print the narrowest allowlist for each workload that needs one")
    .argument("<manifest...>", "files, folders, or - for standard input")
    .addOption(profileOption())
    .addOption(namespaceOption())
    .option("--strict", "pin images; where all have digests, also argument order and variables' values")
    .addOption(registryOption())
    .option("--update <file>", "print this file's allowlists, widened just enough")
    .action(lazily(async () => (await import("../commands/generate.ts")).generate));

  program
    .command("verify")
    .description("run the pipeline's checks on files, before you upload them")
    .argument("<file...>", "files, folders, or - for standard input")
    .option("--key <file>", "require FILE.sigstore.json from this cosign key; may be repeated", collect)
    .addOption(registryOption())
    .option("--image-key <file>", "require every image to have a digest that this key signed; may be repeated", collect)
    .option("--require-digests", "require every image to have a digest that is in its registry")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/verify.ts")).verify));
}
