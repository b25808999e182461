import { orderable } from "../../rules/binaries/versions.ts";
import { type BuildAnswer, type BuildQuery, isOpen } from "../../rules/inventory/query.ts";
import { quoted } from "../../rules/text/printable.ts";
import { advisoryFilesOf } from "../../schemas/config/advisories-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { storageNamed } from "../config/storage.ts";
import type { OutputFormat } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";
import { readAdvisories } from "./advisories.ts";

/** The options that `inventory` and `inspect` share. */
export interface QueryOptions {
  module?: string;
  below?: string;
  advisories?: string | true;
  output: OutputFormat | "cyclonedx";
}

/** `config` is the pipeline's, which says where its advisories are. `gaps` say why those may lack recent ones. */
export async function queryFrom(
  { module, below, advisories }: QueryOptions,
  config?: PipelineConfig,
): Promise<BuildQuery & { gaps?: string[] }> {
  const refuse = (message: string) => new HallpassError("usage", message);
  if (module !== undefined && !/^[^\s@<>=]+$/.test(module))
    throw refuse("Give --module a path alone, and any version with --below.");
  if (below !== undefined && module === undefined) throw refuse("--below goes with --module.");
  const version = below === undefined ? undefined : orderable(below);
  if (below !== undefined && !version)
    throw refuse(`--below: ${quoted(below)} is not a version. Write it like 0.23 or v1.2.3.`);
  if (advisories === true && config?.advisories?.refreshEvery) {
    const { readFleetAdvisories } = await import("./fleet-advisories.ts");
    return { module, below: version, ...(await readFleetAdvisories(config)) };
  }
  const files = advisoryFilesOf(config?.advisories);
  const place = typeof advisories === "string" ? storageNamed("--advisories", advisories, files) : advisories && files;
  if (advisories === true && !place)
    throw refuse("Give --advisories a folder or a bucket, or set advisories in the configuration.");
  return { module, below: version, advisories: place && (await readAdvisories(place)) };
}

export function isAsked({ module, advisories }: BuildQuery): boolean {
  return module !== undefined || advisories !== undefined;
}

/** `hasGaps` tells that there may be programs that have no answer at all. */
export function statusFor(query: BuildQuery, answers: readonly BuildAnswer[], hasGaps: boolean): ExitStatus {
  if (answers.some(({ advisories }) => advisories.some(({ status }) => status === "affected")))
    return exitStatus.refused;
  // To have a module is the whole answer about it, whatever else the build hides.
  const isUnknown = query.advisories ? isOpen : ({ answer }: BuildAnswer) => answer === "unknown";
  return isAsked(query) && (hasGaps || answers.some(isUnknown)) ? exitStatus.unknown : exitStatus.success;
}
