import type { SecretGroup } from "./aws.ts";
import type { PipelineConfig } from "./pipeline-config.ts";
import type { SignerConfig } from "./signers.ts";

/** Gives each file that a configuration names another name. A file is a secret if `rename` is told its group and its owner. */
export function mapFiles(
  config: PipelineConfig,
  rename: (file: string, group?: SecretGroup, owner?: string) => string,
): PipelineConfig {
  const optional = (file: string | undefined, group?: SecretGroup, owner?: string) =>
    file && rename(file, group, owner);
  const all = (signers: SignerConfig[]) =>
    signers.map((it) => (typeof it === "string" ? rename(it) : { ...it, key: optional(it.key) }));
  const { nats, keys } = config;
  return {
    ...config,
    nats: { ...nats, credentials: optional(nats.credentials, "connection", "nats"), ca: optional(nats.ca) },
    // The list is public, but it changes with the key and must not wait for a deployment.
    keys: {
      root: rename(keys.root),
      list: rename(keys.list, "connection", "key-list"),
      signing: rename(keys.signing, "signing", "key"),
    },
    sources: config.sources.map((source) => ({
      ...source,
      credentials: optional(source.credentials, "sources", source.name),
      git: source.git && {
        ...source.git,
        credentials: optional(source.git.credentials, "sources", source.name),
        webhookSecretFile: optional(source.git.webhookSecretFile, "sources", `${source.name}.webhook`),
        knownHosts: optional(source.git.knownHosts),
        ca: optional(source.git.ca),
      },
      signedBy: source.signedBy && all(source.signedBy),
    })),
    registries: config.registries.map((registry) => ({
      ...registry,
      ca: optional(registry.ca),
      signedBy: registry.signedBy.map((rule) => ({ ...rule, keys: all(rule.keys) })),
    })),
    archive: { ...config.archive, credentials: optional(config.archive.credentials, "archive", "bucket") },
    advisories: config.advisories && {
      ...config.advisories,
      credentials: optional(config.advisories.credentials, "advisories", "bucket"),
    },
    dockerConfig: optional(config.dockerConfig, "registries", "docker"),
    trustedRoot: optional(config.trustedRoot),
    exports: config.exports.map((target) => ({
      ...target,
      credentials: optional(target.credentials, "exports", target.name),
    })),
  };
}
