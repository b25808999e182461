import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";
import { replaceFile } from "../../clients/files/write-file.ts";
import { createUserSeed, publicKeyOfSeed } from "../../clients/nats/credentials.ts";
import { soleDocument } from "../../rules/documents/config.ts";
import { valueAt } from "../../rules/documents/values.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import type { clusterAgentConfig } from "../../schemas/config/agent-config.ts";
import type { ClusterConfig } from "../../schemas/config/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { generateSigningKey, reportKeyOf } from "../keys/generate.ts";
import { layout, publicMode } from "./layout.ts";

/** What a cluster proves itself with. */
interface ClusterCredentials {
  seed: string;
  reportPrivateKey: string;
  /** The public halves, for the pipeline's configuration. */
  known: Required<Pick<ClusterConfig, "natsUser" | "reportKey">>;
}

const files = { config: "agent.yaml", seed: "nats.nk", reportKey: "report.key", root: "root.pub", ca: "nats-ca.crt" };

export function createClusterCredentials(): ClusterCredentials {
  const [seed, { privateKey }] = [createUserSeed(), generateSigningKey()];
  return {
    seed,
    reportPrivateKey: privateKey,
    known: { natsUser: publicKeyOfSeed(seed), reportKey: reportKeyOf(privateKey) },
  };
}

/** Writes all that one cluster's agent needs, and nothing of anyone else's. An `agent.yaml` that is there is kept. */
export function writeClusterFiles(
  folder: string,
  name: string,
  credentials: ClusterCredentials,
  config: PipelineConfig,
): void {
  const { url, ca } = config.nats;
  replaceFile(join(folder, files.root), readFileSync(config.keys.root), publicMode);
  if (ca) replaceFile(join(folder, files.ca), readFileSync(ca), publicMode);
  replaceFile(join(folder, files.seed), `${credentials.seed}\n`);
  replaceFile(join(folder, files.reportKey), credentials.reportPrivateKey);

  const agent: z.input<typeof clusterAgentConfig> = {
    version: 1,
    cluster: name,
    rootKey: files.root,
    nats: { url, credentials: files.seed, ca: ca && files.ca },
    reportKey: files.reportKey,
    admission: {},
    sync: {},
  };
  if (!existsSync(join(folder, files.config)))
    replaceFile(join(folder, files.config), writeDocuments([agent]), publicMode);
}

export function removeClusterSecrets(folder: string): void {
  for (const name of [files.seed, files.reportKey]) rmSync(join(folder, name), { force: true });
}

/** The agents' files that do not have NATS's present address. */
export function outdatedAgentFiles(dir: string, { clusters, nats }: PipelineConfig): string[] {
  return clusters
    .map(({ name }) => join(dir, layout.cluster(name), files.config))
    .filter((file) => existsSync(file) && urlIn(file) !== nats.url);
}

function urlIn(agentConfig: string): unknown {
  const read = soleDocument(readFileSync(agentConfig));
  return read.problems ? undefined : valueAt(read.value.value, ["nats", "url"]);
}
