import { readDeadLetters } from "../../clients/nats/dead-letters.ts";
import { statusAt } from "../../rules/archive/past.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { nearTheirEnd } from "../../rules/status/doctor/certificates.ts";
import { FleetView } from "../../rules/status/fleet.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { FleetStatus } from "../../schemas/output/status.ts";
import { storageNamed } from "../config/storage.ts";
import { shownPath } from "../files/read.ts";
import { awaitedVersion } from "../fleet/awaited.ts";
import { readNatsCertificates } from "../fleet/certificates.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, withFleet } from "../fleet/connect.ts";
import { readPastEvents } from "../fleet/past.ts";
import { describePast } from "../fleet/past-text.ts";
import { describeHolds } from "../fleet/rollout-text.ts";
import { describeExpiring, describeFiles, describeFleet } from "../fleet/status-text.ts";
import { endings, type WaitOptions, waitForArrival } from "../fleet/wait.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface StatusOptions extends FleetOptions, WaitOptions {
  output: OutputFormat;
  wait?: string;
  as?: string;
  at?: Date;
  archive?: string;
  expiring?: number;
}

export async function status(options: StatusOptions): Promise<ExitStatus> {
  if (options.wait === undefined && (options.as !== undefined || options.skipSilent || options.allowHolds)) {
    throw new HallpassError("usage", "--as, --skip-silent and --allow-holds go with --wait.");
  }
  if (options.archive !== undefined && !options.at) throw new HallpassError("usage", "--archive goes with --at.");
  if (options.at) return showPast(options.at.getTime(), await readFleetConfig(options), options);
  const config = onlyClusters(await readFleetConfig(options), options.cluster);
  if (options.expiring !== undefined) return showExpiring(options.expiring, config, options);
  return options.wait === undefined ? show(config, options) : wait(options.wait, config, options);
}

function show(config: PipelineConfig, { output }: StatusOptions): Promise<ExitStatus> {
  return withFleet(config, async (fleet) => {
    const [records, served] = await Promise.all([fleet.read(), readNatsCertificates(fleet)]);
    const certificates = nearTheirEnd(served, records.now);
    const summary: FleetStatus = { ...new FleetView(records).status(), certificates, deadLetters: 0 };
    for await (const _ of readDeadLetters(fleet.connection)) summary.deadLetters++;
    if (output === "json") printJson(summary);
    else print(describeFleet(summary));
    return exitStatus.success;
  });
}

function showExpiring(
  withinMs: number,
  config: PipelineConfig,
  { output, cluster }: StatusOptions,
): Promise<ExitStatus> {
  return withFleet(config, async (fleet) => {
    const summary = new FleetView(await fleet.read()).status(withinMs);
    const counting = new Set(summary.files.filter(({ clusters }) => !cluster || clusters.length > 0).map(fileId));
    const expiring = summary.expiring.filter((it) => counting.has(fileId(it)));
    if (output === "json") printJson({ expiring });
    else print(expiring.length > 0 ? describeExpiring(expiring).join("\n") : "No allowlist expires in that time.");
    return expiring.length > 0 ? exitStatus.refused : exitStatus.success;
  });
}

/** A cluster may have been removed since, so its name is not checked against the configuration. */
async function showPast(
  at: number,
  config: PipelineConfig,
  { archive, cluster, output }: StatusOptions,
): Promise<ExitStatus> {
  if (at > Date.now() + 60_000) throw new HallpassError("usage", "--at: that time has not come yet.");
  const events = await readPastEvents(
    config,
    archive === undefined ? config.archive : storageNamed("--archive", archive, config.archive),
    at,
  );
  const past = statusAt(
    events.filter(({ data }) => !("cluster" in data) || (cluster?.includes(data.cluster) ?? true)),
    at,
  );
  const unknown = cluster?.find((name) => !past.clusters.some((it) => it.name === name));
  if (unknown !== undefined)
    throw new HallpassError("usage", `Nothing is on record for the cluster ${printable(unknown)} by then.`);
  if (cluster) past.grants = past.grants.filter(({ clusters }) => clusters.length > 0);
  if (output === "json") printJson(past);
  else print(describePast(past));
  return exitStatus.success;
}

async function wait(file: string, config: PipelineConfig, options: StatusOptions): Promise<ExitStatus> {
  const awaited = await awaitedVersion(file, options.as, config);
  const { outcome, reasons, files, holds } = await withFleet(config, (fleet) =>
    waitForArrival(fleet, awaited, options),
  );
  if (options.output === "json")
    printJson({ outcome: outcome === "waiting" ? "timed out" : outcome, reasons, files, holds });
  else {
    if (files.length > 0) print(describeFiles(files).join("\n"), "");
    if (holds.length > 0) print(describeHolds(holds, 20).join("\n"), "");
    print(`${shownPath(file)} ${endings[outcome]}`);
    if (outcome === "waiting") print(...truncateList(reasons, 20).map((reason) => `  ${printable(reason, 1000)}`));
  }
  return outcome === "done" ? exitStatus.success : exitStatus.refused;
}
