import "../process/short-run.ts";
import { reasonText } from "../../rules/diff/reasons.ts";
import { diffSets, type NamedDiff } from "../../rules/diff/sets.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { DiffOutput } from "../../schemas/output/diff.ts";
import { readPlacedAllowlists } from "../allowlists/read.ts";
import type { InstalledOptions } from "../diff/installed.ts";
import { describeDiffs, diffsAsMarkdown } from "../diff/text.ts";
import { shownPath } from "../files/read.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface DiffOptions extends InstalledOptions {
  byPath?: boolean;
  output: OutputFormat | "markdown";
}

export async function diff(paths: string[], options: DiffOptions): Promise<ExitStatus> {
  const diffs = await diffsOf(paths, options);
  if (diffs.length === 0)
    throw new HallpassError(
      "invalid",
      `${paths.map(shownPath).join(", ")}: no WorkloadAllowlist found. Check the path.`,
    );

  if (options.output === "json") printJson(asJson(diffs));
  else print(options.output === "markdown" ? diffsAsMarkdown(diffs) : describeDiffs(diffs));
  return diffs.some(({ change }) => change === "wider") ? exitStatus.refused : exitStatus.success;
}

async function diffsOf(paths: string[], options: DiffOptions): Promise<NamedDiff[]> {
  const { cluster, kubeconfig, context, config, dir } = options;
  const isAgainstInstalled = cluster || (config ?? dir) !== undefined;
  const [first = "", second = ""] = paths;
  if (!cluster && (kubeconfig ?? context) !== undefined)
    throw new HallpassError("usage", "--kubeconfig and --context go with --cluster.");
  if (paths.length !== (isAgainstInstalled ? 1 : 2))
    throw new HallpassError("usage", "Give OLD and NEW, or only NEW with --cluster, --config or --dir.");

  if (!isAgainstInstalled)
    return diffSets(await readPlacedAllowlists(first), await readPlacedAllowlists(second), { byPath: options.byPath });
  const proposed = await readPlacedAllowlists(first);
  return proposed.length === 0 ? [] : (await import("../diff/installed.ts")).diffAgainstInstalled(proposed, options);
}

function asJson(diffs: NamedDiff[]): DiffOutput {
  return diffs.map(({ name, change, reasons, file }) => ({ name, change, reasons: reasons.map(reasonText), file }));
}
