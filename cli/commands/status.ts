import { readDeadLetters } from "../../clients/nats/dead-letters.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import type { Rollout } from "../../rules/status/rollout.ts";
import { abridged, printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { PipelineConfig } from "../../schemas/pipeline-config.ts";
import type { FleetStatus } from "../../schemas/status.ts";
import { awaitedVersion } from "../fleet/awaited.ts";
import type { FleetOptions } from "../fleet/connect.ts";
import { readFleetConfig, withFleet } from "../fleet/connect.ts";
import { describeFiles, describeFleet } from "../fleet/status-text.ts";
import type { WaitOptions } from "../fleet/wait.ts";
import { waitForRollout } from "../fleet/wait.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { exitStatus } from "../io/exit-status.ts";
import { shownPath } from "../io/files.ts";
import type { OutputFormat } from "../io/output.ts";
import { print, printJson } from "../io/output.ts";
import { unknownName } from "../io/problems.ts";

export interface StatusOptions extends FleetOptions, WaitOptions {
  output: OutputFormat;
  cluster?: string[];
  wait?: string;
  as?: string;
}

export async function status(options: StatusOptions): Promise<ExitStatus> {
  if (options.wait === undefined && (options.as !== undefined || options.skipSilent)) {
    throw new HallpassError("usage", "--as and --skip-silent go with --wait.");
  }
  const config = onlyClusters(await readFleetConfig(options), options.cluster);
  return options.wait === undefined ? show(config, options) : wait(options.wait, config, options);
}

function show(config: PipelineConfig, { output }: StatusOptions): Promise<ExitStatus> {
  return withFleet(config, async (fleet) => {
    const summary: FleetStatus = { ...new FleetView(await fleet.read()).status(), deadLetters: 0 };
    for await (const _ of readDeadLetters(fleet.connection)) summary.deadLetters++;
    if (output === "json") printJson(summary);
    else print(describeFleet(summary));
    return exitStatus.success;
  });
}

const endings: Record<Rollout["outcome"], string> = {
  done: "is everywhere that it should be.",
  refused: "was refused.",
  failed: "was verified, and could not be installed everywhere.",
  waiting: "did not arrive in time:",
};

async function wait(file: string, config: PipelineConfig, options: StatusOptions): Promise<ExitStatus> {
  const isAwaited = await awaitedVersion(file, options.as, config);
  const { outcome, reasons, files } = await withFleet(config, (fleet) => waitForRollout(fleet, isAwaited, options));
  if (options.output === "json") printJson({ outcome: outcome === "waiting" ? "timed out" : outcome, reasons, files });
  else {
    if (files.length > 0) print(describeFiles(files).join("\n"), "");
    print(`${shownPath(file)} ${endings[outcome]}`);
    if (outcome === "waiting") print(...abridged(reasons, 20).map((reason) => `  ${printable(reason, 1000)}`));
  }
  return outcome === "done" ? exitStatus.success : exitStatus.refused;
}

function onlyClusters(config: PipelineConfig, names: string[] | undefined): PipelineConfig {
  const known = config.clusters.map(({ name }) => name);
  for (const name of names ?? []) if (!known.includes(name)) throw unknownName("cluster", name, known);
  return { ...config, clusters: config.clusters.filter(({ name }) => names?.includes(name) ?? true) };
}
