import { type Command, type CommandOptions, Option } from "commander";
import { eventNames } from "../../schemas/messages/event-names.ts";
import { asDuration, asMoment, asPort, asSpan, lazily, outputOption, repeated, withQueryOptions } from "./options.ts";

/** The commands that ask a running pipeline. */
export function declareFleetCommands(program: Command): void {
  fleetCommand(program, "status", "show each file, and which clusters have it")
    .option("--cluster <name>", "only this cluster; may be repeated", repeated)
    .option("--wait <file>", "block until this version of a file is everywhere that it should be, or is refused")
    .option("--as <path>", "with --wait: where the file was uploaded to")
    .addOption(
      new Option("--timeout <time>", "with --wait: when to give up").argParser(asDuration).default(300_000, "5m"),
    )
    .option("--skip-silent", "with --wait: do not wait for clusters that have stopped reporting")
    .option("--allow-holds", "with --wait: exit 0 even if clusters hold an earlier version for their workloads")
    .addOption(
      new Option("--expiring <time>", "list what expires within so long, such as 14d, and exit 1 if anything does")
        .argParser(asSpan)
        .conflicts("wait"),
    )
    .addOption(
      new Option("--at <time>", "show which grants were in force then, from the archive")
        .argParser(asMoment)
        .conflicts(["wait", "expiring"]),
    )
    .option("--archive <url>", "with --at: the archive's bucket or folder, in place of the configured one")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/status.ts")).status));

  fleetCommand(program, "doctor", "check the pipeline or a cluster from end to end, and give each fault's remedy")
    .addOption(
      new Option("--cluster [name]", "this cluster too, by its reports; with no name, kubectl's cluster directly")
        .argParser((name: string | true, earlier: (string | true)[] = []) => [...earlier, name])
        .preset(true),
    )
    .option("--kubeconfig <file>", "check this cluster directly, and the pipeline only if it is named too")
    .option("--context <name>", "the same, for this context")
    .option("-n, --namespace <name>", "where the cluster's agent is; without it, hallpass")
    .option("--write-probe", "try each source's notifications, by writing a file there and deleting it")
    .addOption(new Option("--timeout <time>", "how long a check may take").argParser(asDuration).default(30_000, "30s"))
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/doctor.ts")).doctor));

  fleetCommand(program, "revoke", "withdraw an allowlist or an image everywhere, at once")
    .argument("<name>", "an allowlist's name, or an image's digest, alone or as REPOSITORY:TAG@DIGEST")
    .option("--reason <text>", "why; each denial shows it")
    .option("--lift", "undo the revocation")
    .option("--by <name>", "who is asking, for the record; without it, your user name")
    .addOption(
      new Option("--timeout <time>", "how long to wait for confirmations").argParser(asDuration).default(5000, "5s"),
    )
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/revoke.ts")).revoke));

  fleetCommand(program, "events", "follow events, or replay them")
    .option("--since <time>", "replay from a time, or from so long ago, such as 2h", asMoment)
    .option("-f, --follow", "with --since: go on with new events")
    .option(
      "--type <names>",
      `only these, separated by commas: ${eventNames.join(", ")}`,
      (text, earlier: string[] = []) => [...earlier, ...text.split(",").map((name) => name.trim())],
    )
    .option("--cluster <name>", "only what happened in this cluster")
    .option("--source <name>", "only what happened to this source's files")
    .option("-n, --namespace <name>", "only what is about workloads in this namespace")
    .option("--allowlist <name>", "only what names this allowlist")
    .option("--policy <name>", "only this tracing policy's events")
    .option("--node <name>", "only this node's events")
    .option("--archive [url]", "with --since: read runtime events from the archive")
    .addOption(outputOption("tetragon"))
    .action(lazily(async () => (await import("../commands/events.ts")).events));

  withQueryOptions(
    fleetCommand(program, "inventory", "show which programs and modules the fleet's pods run"),
    "--advisories [place]",
  )
    .option("--cluster <name>", "only this cluster; may be repeated", repeated)
    .option("-n, --namespace <name>", "only pods in this namespace")
    .option("--allowlist <name>", "only pods that have this allowlist")
    .action(lazily(async () => (await import("../commands/inventory.ts")).inventory));

  fleetCommand(program, "review", "set what each allowlist grants beside what its pods have used")
    .argument("[allowlist]", "only this one, in detail")
    .option("--propose", "print a narrower allowlist, and the patch for each of its workloads")
    .option("--cluster <name>", "only this cluster; may be repeated", repeated)
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/review.ts")).review));

  fleetCommand(program, "ui", "serve a read-only page of the fleet on loopback, until interrupted")
    .addOption(new Option("--port <port>", "where to listen").argParser(asPort).default(0, "any free one"))
    .action(lazily(async () => (await import("../commands/ui.ts")).ui));

  const deadLetters = program.command("dead-letters").description("see or retry what the pipeline gave up on");
  const load = () => import("../commands/dead-letters.ts");
  fleetCommand(deadLetters, "list", "show each message, and why it failed")
    .option("--function <name>", "only this function's")
    .addOption(outputOption())
    .action(lazily(async () => (await load()).listDeadLetters));
  fleetCommand(deadLetters, "replay", "queue messages again")
    .argument("[id...]", "ids from the list")
    .option("--function <name>", "all of this function's")
    .option("--all", "all of them")
    .action(lazily(async () => (await load()).replayDeadLetters));
}

export function fleetCommand(parent: Command, name: string, description: string, options?: CommandOptions): Command {
  return parent
    .command(name, options)
    .description(description)
    .addOption(
      new Option("--config <file>", "the pipeline's configuration; without it, hallpass.yaml").conflicts("dir"),
    )
    .option("--dir <dir>", "a local stack's folder, in place of --config");
}
