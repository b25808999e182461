import { readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";
import { readDockerConfig } from "../../clients/registry/credentials.ts";
import { Registry } from "../../clients/registry/registry.ts";
import { quorumFault } from "../../rules/approvals/settings.ts";
import type { PipelineKeys } from "../../rules/catalog/pipeline-keys.ts";
import { canonicalHost, repositoryOf } from "../../rules/images/repository.ts";
import type { ImageRule, Trust } from "../../rules/upload/trust.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { fieldsOf } from "../../schemas/config/signers.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { readPipelineKeys, readText } from "./keys.ts";
import { signerReader } from "./signers.ts";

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

  const readSigners = signerReader(readFile, config.trustedRoot);
  const registries = new Map<string, Registry>();
  const imageRules = new Map<string, ImageRule>();
  for (const registry of config.registries) {
    const host = canonicalHost(registry.host);
    // Its token service or its storage may have a public certificate.
    const ca = registry.ca ? [...rootCertificates, await readText(registry.ca)] : undefined;
    registries.set(host, new Registry({ host, ca, dockerConfig }));
    for (const { repository, keys, signatureRepository } of registry.signedBy) {
      const isOfficial = host === "docker.io" && !/[/*]/.test(repository);
      const name = `${host}/${isOfficial ? "library/" : ""}${repository}`;
      const { signers = [], signatureRepositories = [] } = imageRules.get(name) ?? {};
      imageRules.set(name, {
        signers: [...signers, ...(await readSigners(keys))],
        signatureRepositories: signatureRepositories.concat(
          (signatureRepository && repositoryOf(signatureRepository)) || [],
        ),
      });
    }
  }

  const sources: Setup["sources"] = [];
  for (const source of config.sources) {
    const { kinds, admitImagesBy, uncheckedDigests, signedBy = [], approvals = 1 } = source;
    const quorum = { fileSigners: await readSigners(signedBy), approvals };
    const fault = quorumFault(quorum);
    if (fault)
      throw new HallpassError("invalid", `The source ${source.name}, in signedBy: ${fault.message}. ${fault.remedy}`);
    const trust = { kinds, admitImagesBy, uncheckedDigests, ...quorum, imageRules, registries: [...registries.keys()] };
    sources.push({ config: source, trust });
  }
  return { sources, registries };
}

/** The files whose content a setup or its connection holds. */
export function filesOf({ keys, sources, registries, trustedRoot, nats }: PipelineConfig): string[] {
  const signers = [
    ...sources.flatMap(({ signedBy = [] }) => signedBy),
    ...registries.flatMap(({ signedBy }) => signedBy.flatMap(({ keys }) => keys)),
  ];
  return [
    ...Object.values(keys),
    ...signers.map((signer) => fieldsOf(signer).key),
    ...registries.map(({ ca }) => ca),
    ...[trustedRoot, nats.credentials, nats.ca],
  ].filter((file) => file !== undefined);
}
