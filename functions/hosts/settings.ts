import { sha256 } from "../../rules/catalog/keys.ts";
import { trustHash } from "../../rules/upload/trust.ts";
import { canonicalJson } from "../../schemas/canonical-json.ts";
import type { Setup } from "./setup.ts";

/** What may differ between workers that do the same work. Any other field counts, and so does one that is added. */
const ownToEachMachine = new Set([
  ...["url", "credentials", "ca", "observer"].map((field) => `nats.${field}`),
  ...["sources", "advisories", "archive"].flatMap((place) => [`${place}.credentials`, `${place}.profile`]),
  ...["credentials", "username", "knownHosts", "ca", "webhookSecretFile"].map((field) => `sources.git.${field}`),
  "exports.credentials",
  "dockerConfig",
  "registries.ca",
  // What these files hold counts in their place.
  ...["root", "list", "signing"].map((field) => `keys.${field}`),
  "trustedRoot",
  "sources.signedBy",
  "registries.signedBy.keys",
  // No function reads these.
  "gcsPush",
  "gitWebhook",
  "aws",
]);

export interface Settings {
  /** It differs wherever a function might do something else. */
  hash: string;
  /** Each source's trust hash. */
  trust: Record<string, string>;
}

export function settingsOf({ config, keys, sources }: Pick<Setup, "config" | "keys" | "sources">): Settings {
  const trust = Object.fromEntries(sources.map((source) => [source.config.name, trustHash(source.trust)]));
  const keyIds = [keys.signer.keyId, ...keys.keyring.keys()];
  return { hash: sha256(canonicalJson([shared(config, []), trust, keyIds])), trust };
}

function shared(value: unknown, path: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => shared(item, path));
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).filter(([name]) => !ownToEachMachine.has([...path, name].join(".")));
  return Object.fromEntries(fields.map(([name, field]) => [name, shared(field, [...path, name])]));
}
