import { readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";
import { readDockerConfig } from "../../clients/registry/credentials.ts";
import { Registry } from "../../clients/registry/registry.ts";
import type { PipelineKeys } from "../../rules/catalog/pipeline-keys.ts";
import { canonicalHost } from "../../rules/images/repository.ts";
import { type CosignKey, cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import { readPipelineKeys, readText } from "./keys.ts";

/** A configuration, with what its files hold. Reading it contacts nothing, and finds all that is wrong with them. */
export interface Setup {
  config: PipelineConfig;
  keys: PipelineKeys;
  sources: { config: SourceConfig; trust: Trust }[];
  registries: Map<string, Registry>;
}

export async function readSetup(config: PipelineConfig, signs = true): Promise<Setup> {
  return { config, keys: await readPipelineKeys(config, signs), ...(await readTrust(config)) };
}

export async function readTrust(config: PipelineConfig): Promise<Pick<Setup, "sources" | "registries">> {
  const { dockerConfig } = config;
  if (dockerConfig) await readDockerConfig(dockerConfig);

  const registries = new Map<string, Registry>();
  const imageKeys = new Map<string, CosignKey[]>();
  for (const registry of config.registries) {
    const host = canonicalHost(registry.host);
    // Its token service or its storage may have a public certificate.
    const ca = registry.ca ? [...rootCertificates, await readText(registry.ca)] : undefined;
    registries.set(host, new Registry({ host, ca, dockerConfig }));
    for (const { repository, keys } of registry.signedBy) {
      const isOfficial = host === "docker.io" && !/[/*]/.test(repository);
      const name = `${host}/${isOfficial ? "library/" : ""}${repository}`;
      imageKeys.set(name, [...(imageKeys.get(name) ?? []), ...(await readCosignKeys(keys))]);
    }
  }

  const sources: Setup["sources"] = [];
  for (const source of config.sources) {
    const { kinds, admitImagesBy, uncheckedDigests, signedBy = [] } = source;
    const fileKeys = await readCosignKeys(signedBy);
    const trust = { kinds, admitImagesBy, uncheckedDigests, fileKeys, imageKeys, registries: [...registries.keys()] };
    sources.push({ config: source, trust });
  }
  return { sources, registries };
}

/** The files whose content a setup or its connection holds. */
export function filesOf({ keys, sources, registries, nats }: PipelineConfig): string[] {
  return [
    ...Object.values(keys),
    ...sources.flatMap(({ signedBy = [] }) => signedBy),
    ...registries.flatMap(({ ca = [], signedBy }) => [ca, ...signedBy.map(({ keys }) => keys)].flat()),
    ...[nats.credentials ?? [], nats.ca ?? []].flat(),
  ];
}

function readCosignKeys(files: readonly string[]): Promise<CosignKey[]> {
  return Promise.all(files.map(async (file) => cosignKeyFrom(await readFile(file), file)));
}
