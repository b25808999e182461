import { dirname, join } from "node:path";
import {
  createClusterCredentials,
  removeClusterSecrets,
  writeClusterFiles,
} from "../../infra/operator/cluster-files.ts";
import { layout } from "../../infra/operator/layout.ts";
import { settingsFor } from "../../rules/catalog/cluster-settings.ts";
import { SettingsChange } from "../../rules/preview/settings-change.ts";
import { quoted } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { splitPaths } from "../../schemas/config/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { dnsLabel } from "../../schemas/names.ts";
import { draftEdit, type Edit, editClusters, type WrittenClusters } from "../config/edit.ts";
import { warnOfOutdatedAgents } from "../config/outdated-agents.ts";
import { unknownName } from "../files/problems.ts";
import { describeHolds, describeLoss } from "../fleet/narrowing-text.ts";
import { print, warn } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface ClusterOptions {
  config: string;
  approvedPaths?: string;
  inheritApprovedPaths?: boolean;
  alwaysInstall?: string;
  group?: string;
  newCredentials?: boolean;
}

interface UpdateOptions extends ClusterOptions {
  yes?: boolean;
  timeout: number;
}

export async function addCluster(name: string, options: ClusterOptions): Promise<void> {
  const folder = folderOf(name, options);
  const credentials = createClusterCredentials();
  const accounts = await editClusters(
    options.config,
    (clusters) => {
      if (clusters.some((cluster) => cluster.name === name)) {
        throw new HallpassError("usage", `The cluster ${name} exists. To change it: hallpass cluster update ${name}`);
      }
      return [...clusters, { name, ...settingsFrom(options), ...credentials.known }];
    },
    ({ after }) => writeClusterFiles(folder, name, credentials, after),
  );
  printOutcome(`Added ${name}. Its agent's configuration and credentials are in ${shellWord(folder)}.`, accounts);
}

export async function updateCluster(name: string, options: UpdateOptions): Promise<ExitStatus> {
  const folder = folderOf(name, options);
  const credentials = options.newCredentials ? createClusterCredentials() : undefined;
  const change = (clusters: WrittenClusters) => {
    const at = positionOf(name, clusters);
    return clusters.with(at, { ...clusters[at], ...settingsFrom(options), ...credentials?.known });
  };
  // The cluster is asked before the lock is taken, since an interruption would leave the lock behind.
  const draft = await draftEdit(options.config, change);
  const checked = narrowingIn(draft, name, options);
  const loss = checked && (await findLoss(checked, draft, options));
  if (loss) print(describeLoss(name, loss).join("\n"));
  if (loss && !options.yes) {
    print("Nothing was changed. To go ahead all the same, add --yes.");
    return exitStatus.refused;
  }

  const accounts = await editClusters(options.config, change, (edit) => {
    const narrowing = narrowingIn(edit, name, options);
    if (narrowing && !checked?.equals(narrowing))
      throw new HallpassError(
        "unavailable",
        `${name}'s settings have just been edited. Nothing was changed. Try again.`,
      );
    if (credentials) writeClusterFiles(folder, name, credentials, edit.after);
    warnOfOutdatedAgents(options.config, edit.after);
  });
  printOutcome(
    `Updated ${name}.${credentials ? ` Give its agent the new credentials in ${shellWord(folder)}.` : ""}`,
    accounts,
  );
  if (loss) print(...describeHolds(name, loss, draft.after));
  return exitStatus.success;
}

/** The change to a cluster's settings, if it could take anything away. */
function narrowingIn({ before, after }: Edit, name: string, options: ClusterOptions): SettingsChange | undefined {
  const settingsIn = (config: PipelineConfig | undefined) => {
    const cluster = config?.clusters.find((it) => it.name === name);
    return config && cluster && settingsFor(cluster, config);
  };
  const proposed = Object.keys(settingsFrom(options)).length > 0 ? settingsIn(after) : undefined;
  const change = proposed && new SettingsChange(settingsIn(before), proposed);
  return change?.mayNarrow ? change : undefined;
}

/** With `--yes` the answer only informs, so a failure to get one stops nothing. */
async function findLoss(change: SettingsChange, { before, after }: Edit, { yes, timeout }: UpdateOptions) {
  const { lossFrom } = await import("../fleet/narrowing.ts");
  return lossFrom(change, before ?? after, timeout).catch((error: unknown) => {
    if (!(error instanceof HallpassError)) throw error;
    const message = `what this takes from ${change.after.cluster} is not known. ${error.message}`;
    if (!yes)
      throw new HallpassError(error.code, `${message}\nNothing was changed. To go ahead all the same, add --yes.`);
    warn(message);
    return undefined;
  });
}

export async function removeCluster(name: string, options: ClusterOptions): Promise<void> {
  const folder = folderOf(name, options);
  const accounts = await editClusters(options.config, (clusters) => clusters.toSpliced(positionOf(name, clusters), 1));
  removeClusterSecrets(folder);
  printOutcome(`Removed ${name}. Its agent goes on enforcing what it has, until you uninstall it.`, accounts);
}

/** An option that is left out keeps its value. */
function settingsFrom({ group, approvedPaths, inheritApprovedPaths, alwaysInstall }: ClusterOptions) {
  return {
    ...(group !== undefined && { group: group || undefined }),
    ...(approvedPaths !== undefined && { approvedPaths: splitPaths(approvedPaths) }),
    ...(inheritApprovedPaths && { approvedPaths: undefined }),
    ...(alwaysInstall !== undefined && { alwaysInstall: splitPaths(alwaysInstall) }),
  };
}

function folderOf(name: string, { config }: ClusterOptions): string {
  const [issue] = dnsLabel.safeParse(name).error?.issues ?? [];
  if (issue) throw new HallpassError("usage", `${quoted(name)} cannot be a cluster's name. ${issue.message}`);
  return join(dirname(config), layout.cluster(name));
}

function positionOf(name: string, clusters: WrittenClusters): number {
  const names = clusters.map((cluster) => String(cluster.name));
  if (!names.includes(name)) throw unknownName("cluster", name, names);
  return names.indexOf(name);
}

function printOutcome(outcome: string, accounts: string | undefined): void {
  print(outcome);
  if (accounts)
    print(
      `${shellWord(accounts)} has changed. Where NATS runs, take it up with:`,
      "  nats-server --signal reload   # twice, for a new cluster",
    );
}
