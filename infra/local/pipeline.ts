import { existsSync, mkdirSync } from "node:fs";
import type * as z from "zod";
import { writeDocuments } from "../../rules/documents/write.ts";
import type { pipelineConfig } from "../../schemas/pipeline-config.ts";
import { generateSigningKey, signKeyList } from "../keys/generate.ts";
import type { LocalNats } from "./nats-server.ts";
import { commandFile } from "./package-root.ts";
import { generatedNotice, localCluster, type Site } from "./site.ts";
import type { StateFolder } from "./state-folder.ts";

export type PipelineSettings = z.input<typeof pipelineConfig>;

export const keyFiles = { root: "keys/root.pub", list: "keys/list.json", signing: "keys/pipeline.key" };

/** No SDK may go looking for credentials at a metadata address. */
export const stayLocal = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };

/** Starts a worker whose default source is the folder `bucket`. */
export function startPipeline(
  { folder, processes, progress }: Site,
  nats: LocalNats,
  changes: Partial<PipelineSettings> = {},
): void {
  progress("Starting the worker…");
  ensureKeys(folder);
  mkdirSync(folder.path("bucket"), { recursive: true });

  const settings: PipelineSettings = {
    version: 1,
    nats: { url: nats.url, credentials: nats.pipelineCredentials },
    keys: keyFiles,
    sources: [{ name: "bucket", folder: "bucket", default: true }],
    clusters: [{ name: localCluster }],
    reconcileEvery: "10s",
    ...changes,
  };
  const config = folder.write("hallpass.yaml", generatedNotice + writeDocuments([settings]));
  processes.start("worker", {
    command: process.execPath,
    args: [commandFile, "worker", "--config", config],
    env: stayLocal,
  });
}

/** A real root key stays offline. This one guards only a playground, so it stays with the rest. */
export function ensureKeys(folder: StateFolder): void {
  if (existsSync(folder.path(keyFiles.list))) return;
  const [root, pipeline] = [generateSigningKey(), generateSigningKey()];
  folder.write("keys/root.key", root.privateKey);
  folder.write(keyFiles.root, root.publicKey);
  folder.write(keyFiles.signing, pipeline.privateKey);
  folder.write(keyFiles.list, signKeyList(root.privateKey, [pipeline.publicKey], Date.now()));
}
