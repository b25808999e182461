import { type Command, InvalidArgumentError, Option } from "commander";
import { millisecondsIn } from "../../schemas/time.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

/** A command that gives no verdict returns nothing, and has succeeded unless it throws. */
type Action<Args extends unknown[]> = (...args: Args) => Promise<ExitStatus> | Promise<void>;

export function lazily<Args extends unknown[]>(load: () => Promise<Action<Args>>) {
  return async (...args: Args): Promise<void> => {
    process.exitCode = (await (await load())(...args)) ?? exitStatus.success;
  };
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function collectOneOf(choices: readonly string[]): typeof repeated {
  return (value, earlier) => {
    if (!choices.includes(value)) throw new InvalidArgumentError(`Allowed choices are ${choices.join(", ")}.`);
    return repeated(value, earlier);
  };
}

export function outputOption(...more: string[]): Option {
  return new Option("-o, --output <format>", "how to print the results")
    .choices(["text", "json", ...more])
    .default("text");
}

export function configOption(): Option {
  return new Option("--config <file>", "the pipeline's configuration").default("hallpass.yaml");
}

export function registryOption(): Option {
  return new Option("--registry <host>", "a registry that may be asked; may be repeated").argParser(repeated);
}

/** A bare number is seconds. */
export function asDuration(text: string): number {
  return asSpan(/^\d+$/.test(text) ? `${text}s` : text);
}

export function asSpan(text: string): number {
  const ms = millisecondsIn(text);
  if (ms === undefined)
    throw new InvalidArgumentError("Write a whole number and one of ms, s, m, h or d, such as 90s.");
  return ms;
}

/** A moment, or how long ago it was. */
export function asMoment(text: string): Date {
  const ago = millisecondsIn(text);
  const time =
    ago === undefined ? (/^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : Number.NaN) : Math.max(0, Date.now() - ago);
  if (Number.isNaN(time))
    throw new InvalidArgumentError("Write how long ago, such as 2h, or a time, such as 2027-01-15T12:00:00Z.");
  return new Date(time);
}

/** What can be asked of builds, in the fleet or in files. `advisories` is that option's flags. */
export function withQueryOptions(command: Command, advisories: string): Command {
  return command
    .option("--module <path>", "only builds that have this Go module or crate; stdlib is Go itself")
    .option("--below <version>", "with --module: only in a version below this")
    .option(advisories, "match the OSV files in a folder or a bucket, and exit 1 if one applies, or 3 if one may")
    .addOption(outputOption("cyclonedx"));
}

export function asCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

export function asPort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give 0 to 65535.");
}
