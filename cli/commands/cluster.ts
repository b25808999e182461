import { dirname, join } from "node:path";
import {
  createClusterCredentials,
  removeClusterSecrets,
  writeClusterFiles,
} from "../../infra/operator/cluster-files.ts";
import { layout } from "../../infra/operator/layout.ts";
import { quoted } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { splitPaths } from "../../schemas/config/fleet-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { dnsLabel } from "../../schemas/names.ts";
import { editClusters, type WrittenClusters } from "../config/edit.ts";
import { warnOfOutdatedAgents } from "../config/outdated-agents.ts";
import { unknownName } from "../files/problems.ts";
import { print } from "../output/print.ts";

interface ClusterOptions {
  config: string;
  approvedPaths?: string;
  inheritApprovedPaths?: boolean;
  alwaysInstall?: string;
  group?: string;
  newCredentials?: boolean;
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
    (config) => writeClusterFiles(folder, name, credentials, config),
  );
  printOutcome(`Added ${name}. Its agent's configuration and credentials are in ${shellWord(folder)}.`, accounts);
}

export async function updateCluster(name: string, options: ClusterOptions): Promise<void> {
  const folder = folderOf(name, options);
  const credentials = options.newCredentials ? createClusterCredentials() : undefined;
  const accounts = await editClusters(
    options.config,
    (clusters) => {
      const at = positionOf(name, clusters);
      return clusters.with(at, { ...clusters[at], ...settingsFrom(options), ...credentials?.known });
    },
    (config) => {
      if (credentials) writeClusterFiles(folder, name, credentials, config);
      warnOfOutdatedAgents(options.config, config);
    },
  );
  printOutcome(
    `Updated ${name}.${credentials ? ` Give its agent the new credentials in ${shellWord(folder)}.` : ""}`,
    accounts,
  );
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
