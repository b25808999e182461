import { Command, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { agentRoles } from "../schemas/agent-roles.ts";
import { profileNames } from "../schemas/profiles.ts";
import type { ExitStatus } from "./io/exit-status.ts";

/** Declares the commands. Each one's code is loaded only when it runs, so that `check` starts quickly. */
export function createProgram(): Command {
  const program = new Command("hallpass")
    .description("Admit exactly the privileged workloads that you approved.")
    .version(manifest.version)
    .showHelpAfterError("Add --help for usage.")
    .exitOverride();

  program
    .command("check")
    .description("give admission's verdict on workloads, offline")
    .argument("<manifest...>", "files, folders, or - for standard input")
    .option("--allowlist <path>", "a file or folder of allowlists; may be repeated", collect)
    .addOption(profile())
    .addOption(namespace())
    .addOption(output())
    .action(lazily(async () => (await import("./commands/check.ts")).check));

  program
    .command("generate")
    .description("print the narrowest allowlist for each workload that needs one")
    .argument("<manifest...>", "files, folders, or - for standard input")
    .addOption(profile())
    .addOption(namespace())
    .option("--strict", "pin images; where all have digests, also argument order and variables' values")
    .option("--update <file>", "print this file's allowlists, widened just enough")
    .action(lazily(async () => (await import("./commands/generate.ts")).generate));

  program
    .command("verify")
    .description("run the pipeline's checks on files, before you upload them")
    .argument("<file...>", "files, folders, or - for standard input")
    .addOption(output())
    .action(lazily(async () => (await import("./commands/verify.ts")).verify));

  program
    .command("up")
    .description("run the whole of Hallpass on this machine, until interrupted")
    .option("--dir <dir>", "where the stack keeps its state", ".hallpass")
    .option("--kubeconfig <file>", "use this cluster, in warn mode, in place of a local API server")
    .option("--advertise <address>", "with --kubeconfig: this machine's address as the API server reaches it")
    .option("--demo", "play the example first; then stay up only in a terminal")
    .action(lazily(async () => (await import("./commands/up.ts")).up));

  program
    .command("worker")
    .description("run the pipeline's functions")
    .option("--config <file>", "the pipeline's configuration", "hallpass.yaml")
    .action(lazily(async () => (await import("./commands/worker.ts")).worker));

  program
    .command("agent")
    .description("run an agent")
    .command("cluster")
    .description("install allowlists in a cluster, and review its workloads")
    .option("--config <file>", "the agent's configuration", "agent.yaml")
    .addOption(new Option("--role <role...>", "run only these roles").choices(agentRoles))
    .action(lazily(async () => (await import("./commands/agent-cluster.ts")).agentCluster));

  return program;
}

function lazily<Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<ExitStatus>>) {
  return async (...args: Args): Promise<void> => {
    process.exitCode = await (await load())(...args);
  };
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function profile(): Option {
  return new Option("--profile <name>", "the constraints to apply").choices(profileNames).default("autopilot");
}

function namespace(): Option {
  return new Option("-n, --namespace <name>", "the namespace of workloads that name none");
}

function output(): Option {
  return new Option("-o, --output <format>", "how to print the results").choices(["text", "json"]).default("text");
}
