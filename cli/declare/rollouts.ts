import { type Command, InvalidArgumentError, Option } from "commander";
import { fleetCommand } from "./fleet.ts";
import { asDuration, lazily, outputOption, repeated } from "./options.ts";

/** The commands that move a version through the fleet, and end what clusters hold of an old one. */
export function declareRolloutCommands(program: Command): void {
  declareRollout(program.command("rollout").description("watch, promote, halt or undo the rollout of a file"));
  declareHolds(program.command("holds").description("see or end what clusters hold for their workloads"));
}

function declareRollout(parent: Command): void {
  const load = () => import("../commands/rollout.ts");
  const command = (name: string, description: string) =>
    fleetCommand(parent, name, description)
      .argument("<path>", "a file in a source, or dir/*")
      .addOption(outputOption());

  command("status", "watch until every cluster has the file's newest version, or its rollout halts")
    .addOption(
      new Option("-w, --watch [boolean]", "with false, look only once")
        .argParser(asBoolean)
        .preset("true")
        .default(true),
    )
    .addOption(new Option("--timeout <time>", "when to stop watching").argParser(asDuration).default(0, "never"))
    .option("--skip-silent", "do not wait for clusters that have stopped reporting")
    .action(lazily(async () => (await load()).rolloutStatus));
  signed(command("promote", "give the version to the next wave, and end a halt"))
    .option("--full", "give it to every wave")
    .option("--force", "go on although clusters object; they hold the old version for their workloads")
    .action(lazily(async () => (await load()).promote));
  signed(command("halt", "let no further wave have the version")).action(lazily(async () => (await load()).halt));
  signed(command("undo", "take every cluster back to the version before"))
    .option("--force", "go on although the newest upload was refused, and so changed nothing")
    .action(lazily(async () => (await load()).undo));
  signed(command("restore", "accept an old version that was refused as a replay of its signatures")).action(
    lazily(async () => (await load()).restore),
  );
}

function declareHolds(parent: Command): void {
  const load = () => import("../commands/holds.ts");
  const command = (name: string, description: string, isDefault = false) =>
    fleetCommand(parent, name, description, { isDefault })
      .argument("[path...]", "files in a source, or dir/*")
      .option("--cluster <name>", "only this cluster; may be repeated", repeated)
      .addOption(outputOption());

  command("list", "show each hold, with its workloads and its end", true).action(
    lazily(async () => (await load()).listHolds),
  );
  signed(command("release", "end holds now, so that their workloads are refused"))
    .option("--all", "of every file")
    .addOption(
      new Option("--timeout <time>", "how long to wait for confirmations").argParser(asDuration).default(5000, "5s"),
    )
    .action(lazily(async () => (await load()).releaseHolds));
}

function signed(command: Command): Command {
  return command
    .option("--reason <text>", "why, for the record")
    .option("--by <name>", "who is asking, for the record; without it, your user name");
}

function asBoolean(text: string): boolean {
  if (text !== "true" && text !== "false") throw new InvalidArgumentError("Write --watch=true or --watch=false.");
  return text === "true";
}
