import { existsSync, mkdirSync, readFileSync } from "node:fs";
import type * as z from "zod";
import { writeDocuments } from "../../../rules/documents/write.ts";
import type { pipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import { documentKinds } from "../../../schemas/documents/document-kinds.ts";
import { generateSigningKey, reportKeyOf } from "../../keys/generate.ts";
import { createKeys } from "../../operator/keys.ts";
import { keyFiles, layout } from "../../operator/layout.ts";
import type { StateFolder } from "../workspace/state-folder.ts";
import { generatedNotice, hallpassLaunch, localCluster, type Workspace } from "../workspace/workspace.ts";
import type { LocalNats } from "./nats-server.ts";

export type PipelineSettings = z.input<typeof pipelineConfig>;

/** No SDK may go looking for credentials at a metadata address. */
export const noMetadataServerEnv = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };

/** Starts a worker whose default source is the folder `bucket`. */
export function startPipeline(
  { folder, processes, progress }: Workspace,
  nats: LocalNats,
  changes: Partial<PipelineSettings> = {},
): void {
  progress("Starting the worker…");
  ensureKeys(folder);
  mkdirSync(folder.path("bucket"), { recursive: true });

  const settings: PipelineSettings = {
    version: 1,
    nats: { url: nats.url, credentials: nats.pipelineCredentials, observer: nats.observerCredentials },
    keys: keyFiles,
    sources: [{ name: "bucket", folder: "bucket", default: true, kinds: documentKinds }],
    clusters: [{ name: localCluster, reportKey: reportKeyOf(readFileSync(reportKeyFile(folder), "utf8")) }],
    reconcileEvery: "10s",
    ...changes,
  };
  const config = folder.write(layout.config, generatedNotice + writeDocuments([settings]));
  processes.start("worker", { ...hallpassLaunch("worker", "--config", config), env: noMetadataServerEnv });
}

/** A real root key stays offline. This one guards only a playground, so it stays with the rest. */
export function ensureKeys(folder: StateFolder): void {
  if (!existsSync(folder.path(keyFiles.list))) createKeys(folder.root);
}

/** The local cluster's private key for its reports. */
export function reportKeyFile(folder: StateFolder): string {
  folder.keep("keys/report.key", () => generateSigningKey().privateKey);
  return folder.path("keys/report.key");
}
