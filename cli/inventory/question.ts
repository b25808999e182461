import type { BuildAnswer, BuildQuestion } from "../../rules/inventory/question.ts";
import { orderable } from "../../rules/inventory/versions.ts";
import { quoted } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Place } from "../../schemas/source-config.ts";
import { type ExitStatus, exitStatus } from "../io/exit-status.ts";
import type { OutputFormat } from "../io/output.ts";
import { placeNamed } from "../io/place.ts";
import { readAdvisories } from "./advisories.ts";

/** The options that `inventory` and `inspect` share. */
export interface QuestionOptions {
  module?: string;
  below?: string;
  advisories?: string | true;
  output: OutputFormat | "cyclonedx";
}

/** `configured` is where the pipeline's configuration says that the advisories are. */
export async function questionFrom(
  { module, below, advisories }: QuestionOptions,
  configured?: Place,
): Promise<BuildQuestion> {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (module !== undefined && !/^[^\s@<>=]+$/.test(module))
    throw refuse("Give --module a path alone, and any version with --below.");
  if (below !== undefined && module === undefined) throw refuse("--below goes with --module.");
  const version = below === undefined ? undefined : orderable(below);
  if (below !== undefined && !version)
    throw refuse(`--below: ${quoted(below)} is not a version. Write it like 0.23 or v1.2.3.`);
  const place =
    advisories === true
      ? configured
      : advisories === undefined
        ? undefined
        : placeNamed("--advisories", advisories, configured);
  if (advisories === true && !place)
    throw refuse("Give --advisories a folder or a bucket, or set advisories in the configuration.");
  return { module, below: version, advisories: place && (await readAdvisories(place)) };
}

export function statusFor(answers: readonly BuildAnswer[]): ExitStatus {
  return answers.some(({ advisories }) => advisories.some(({ status }) => status === "affected"))
    ? exitStatus.refused
    : exitStatus.success;
}
