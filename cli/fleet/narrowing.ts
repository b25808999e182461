import { silentLog } from "../../clients/logs/silent.ts";
import { Connection, isAbsence } from "../../clients/nats/connection.ts";
import type { FileAtRisk, SettingsChange } from "../../rules/preview/settings-change.ts";
import { type ClusterView, clusterViews } from "../../rules/status/cluster-view.ts";
import { pluralize } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { codeOf, messageOf } from "../../schemas/errors.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { Finding, Impact } from "../../schemas/records/preview.ts";
import { warn } from "../output/print.ts";
import { askClusters } from "./ask.ts";
import { trustedSigner, whyUnanswered } from "./asker.ts";
import { observerOf, onlyClusters, readRootKey } from "./connect.ts";
import { FleetReader } from "./reader.ts";
import { missingForSigning } from "./signing.ts";

/** What a change of settings would take from a cluster: by its own word, or else by its last report. */
export type Loss = { impact: Impact } | { problem: string; files: FileAtRisk[] };

/** A fleet is set up before its NATS runs, and each command would otherwise wait for it. */
const connectTimeoutMs = 3000;

/** Nothing, if the change may go ahead. `config` has the key with which the cluster signs at present. */
export async function lossFrom(
  change: SettingsChange,
  config: PipelineConfig,
  timeoutMs: number,
): Promise<Loss | undefined> {
  const { cluster } = change.after;
  const unchecked = (error: unknown) => {
    if (!isNotSetUp(error)) throw error;
    warn(`what this takes from ${cluster} was not checked. ${messageOf(error)}`);
    return undefined;
  };
  const nats = missingForSigning(config) ? observerOf(config) : config.nats;
  const options = { name: "hallpass command", log: silentLog, deadlineMs: 0, timeoutMs: connectTimeoutMs };
  const connection = await Connection.open(nats, options).catch(unchecked);
  if (!connection) return undefined;
  try {
    const fleet = new FleetReader(connection, onlyClusters(config, [cluster]), await readRootKey(config));
    return (await fleet.keys().catch(unchecked)) && (await lossIn(fleet, change, timeoutMs));
  } finally {
    await connection.close();
  }
}

/** There is no NATS, or no worker has run on it. A refused credential or a time-out says no such thing. */
function isNotSetUp(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause ? isAbsence(cause) : codeOf(error) === "unavailable" || codeOf(error) === "ENOENT";
}

async function lossIn(fleet: FleetReader, change: SettingsChange, timeoutMs: number): Promise<Loss | undefined> {
  const records = await fleet.read();
  const [[view], entries] = [clusterViews(records), records.entries.map(({ value }) => value)];
  if (!view || view.state === "never reported")
    return void warn(`what this takes from ${change.after.cluster} was not checked, since it has not reported.`);

  const finding = await ask(fleet, change, { view, entries, timeoutMs });
  if ("impact" in finding) return finding.impact.refusedCount > 0 || finding.impact.losesAll ? finding : undefined;
  const files = change.filesAtRisk(view, entries);
  // A report that is not whole may have left out the very files that would go.
  return files.length > 0 || (view.doubt && view.files.size > 0) ? { problem: finding.problem, files } : undefined;
}

async function ask(
  fleet: FleetReader,
  change: SettingsChange,
  { view, entries, timeoutMs }: { view: ClusterView; entries: Entry[]; timeoutMs: number },
): Promise<Finding> {
  const { config, connection } = fleet;
  const missing = missingForSigning(config);
  if (missing) return { problem: `asking it needs the pipeline's key and credential, and ${missing} is not here` };
  const { files, omitted } = change.arrivals(view, entries);
  if (omitted > 0) warn(`a question has no room for ${pluralize(omitted, "file")} that ${view.name} might newly get`);
  const asking = { connection, signer: await trustedSigner(fleet), clusters: config.clusters, timeoutMs };
  const findings = await askClusters({ files, settings: change.after }, asking);
  return findings.get(view.name) ?? { problem: whyUnanswered(view) };
}
