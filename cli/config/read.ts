import { patternFieldErrors } from "../../rules/allowlist/patterns.ts";
import { signerFieldErrors } from "../../rules/approvals/settings.ts";
import { ScopeFilter } from "../../rules/nodes/scope.ts";
import { pathFieldErrors } from "../../rules/sync/config-paths.ts";
import {
  type ClusterAgentConfig,
  clusterAgentConfig,
  type KubernetesSettings,
  type MachineSettings,
  type TlsServerSettings,
} from "../../schemas/config/agent-config.ts";
import { mapFiles } from "../../schemas/config/config-files.ts";
import { type PipelineConfig, pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { readUpTo } from "../files/read.ts";
import { folderOverlaps } from "./folder-overlaps.ts";
import { locator, parseConfig } from "./parse.ts";

export async function readPipelineConfig(path: string): Promise<PipelineConfig> {
  return parsePipelineConfig(path, await readUpTo(path, uploadLimits.bytes));
}

export function parsePipelineConfig(path: string, bytes: Uint8Array): PipelineConfig {
  const { beside, optional } = locator(path);
  const config = parseConfig(path, bytes, pipelineConfig, (it) => [
    ...pathFieldErrors(it),
    ...signerFieldErrors(it),
    ...folderOverlaps(it, beside),
  ]);
  const placed = mapFiles(config, beside);
  return {
    ...placed,
    nats: { ...placed.nats, observer: optional(config.nats.observer) },
    sources: placed.sources.map((source) => ({ ...source, folder: optional(source.folder) })),
    advisories: placed.advisories && { ...placed.advisories, folder: optional(placed.advisories.folder) },
    archive: { ...placed.archive, folder: optional(placed.archive.folder) },
  };
}

export async function readAgentConfig(path: string): Promise<ClusterAgentConfig> {
  const config = parseConfig(
    path,
    await readUpTo(path, uploadLimits.bytes),
    clusterAgentConfig,
    ({ enforcement, gateway }) => [
      ...patternFieldErrors(enforcement.redact, ["enforcement", "redact"]),
      ...(gateway ? new ScopeFilter(gateway.scope).fieldErrors : []),
    ],
  );
  const { beside, optional } = locator(path);
  const { nats, kubernetes, admission, gateway, authorizer } = config;
  const placed = (it: KubernetesSettings) => ({ ...it, kubeconfig: optional(it.kubeconfig) });
  const withCluster = (it: MachineSettings) => ({ ...it, kubernetes: it.kubernetes && placed(it.kubernetes) });
  const withFiles = <T extends TlsServerSettings>(server: T): T => ({
    ...server,
    certificate: optional(server.certificate),
    key: optional(server.key),
    ca: optional(server.ca),
  });
  return {
    ...config,
    rootKey: beside(config.rootKey),
    reportKey: optional(config.reportKey),
    nats: nats && { ...nats, credentials: optional(nats.credentials), ca: optional(nats.ca) },
    kubernetes: placed(kubernetes),
    admission: admission && withFiles(admission),
    gateway: gateway && {
      ...withFiles(gateway),
      machines: gateway.machines && { ...withCluster(gateway.machines), clientCa: beside(gateway.machines.clientCa) },
    },
    authorizer: authorizer && {
      ...authorizer,
      certificate: beside(authorizer.certificate),
      key: beside(authorizer.key),
      ca: optional(authorizer.ca),
      machines: withCluster(authorizer.machines),
    },
  };
}
