import { readFileSync } from "node:fs";
import type { Deployment } from "../../functions/hosts/aws/deployment.ts";
import { refuseGitSources } from "../../functions/hosts/aws/refuse-git.ts";
import type { Use } from "../../functions/runtime/function.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import type { AdvisoriesConfig } from "../../schemas/config/advisories-config.ts";
import { type SecretGroup, secretGroups } from "../../schemas/config/aws.ts";
import { providerOf } from "../../schemas/config/bucket-providers.ts";
import { mapFiles } from "../../schemas/config/config-files.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf, type StorageLocation } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";

/** A configuration's files, sorted into what may travel with the code and what only Secrets Manager may hold. */
interface Packed {
  config: PipelineConfig;
  files: Record<string, string>;
  /** The path of each secret file, by its group and name. Whoever deploys need not have them. */
  secrets: Map<SecretGroup, Record<string, string>>;
}

export function pack(original: PipelineConfig): Packed {
  refuseGitSources(original);
  refuseUnportable(original);
  const files: Packed["files"] = {};
  const secrets: Packed["secrets"] = new Map();
  const config = mapFiles({ ...original, advisories: reachableAdvisories(original) }, (path, group, owner) => {
    if (!group) {
      const text = decodeText(readFileSync(path));
      if (text.includes("PRIVATE KEY"))
        throw new HallpassError(
          "invalid",
          `${path} holds a private key, and would be deployed with the code. Give its public half.`,
        );
      const name = `public-${sha256(text).slice(0, 16)}`;
      files[name] = text;
      return name;
    }
    const inGroup = secrets.get(group) ?? {};
    const name = `${group}-${owner}`;
    secrets.set(group, { ...inGroup, [name]: path });
    return name;
  });
  const portable = <T extends StorageLocation>(source: T): T => {
    // A bucket that the stack creates is in the stack's own region.
    const isElsewhere =
      source.endpoint ?? config.aws.existingBuckets.some((name) => locationOf(source).bucket === `s3://${name}`);
    return { ...source, folder: source.folder && "bucket", region: isElsewhere ? source.region : undefined };
  };
  const [sources, archive] = [config.sources.map(portable), portable(config.archive)];
  return {
    config: { ...config, sources, archive, nats: { ...config.nats, observer: undefined } },
    files,
    secrets,
  };
}

/** A function has none of this machine's folders, profiles or default credentials. It can still have OSV's export. */
export function reachableAdvisories({ advisories }: PipelineConfig): AdvisoriesConfig | undefined {
  if (advisories?.url && !advisories.profile && !needsCredentials(advisories)) return advisories;
  const { refreshEvery, refreshFrom } = advisories ?? {};
  return refreshEvery ? { refreshEvery, refreshFrom } : undefined;
}

function needsCredentials(place: StorageLocation): boolean {
  return providerOf(place)?.login === "file" && !place.credentials && !place.endpoint;
}

function refuseUnportable({ nats, sources, exports, archive }: PipelineConfig): void {
  const refuse = (message: string) => new HallpassError("invalid", message);
  if (nats.url.includes("@"))
    throw refuse("nats.url holds a password, which would be deployed with the code. Use nats.credentials.");
  const places = [
    ...sources.map((it) => ({ ...it, name: `The source ${it.name}` })),
    { ...archive, name: "The archive" },
  ];
  for (const { name, profile } of places) {
    if (profile) throw refuse(`${name} names an AWS profile, and a function has only its role. Remove profile.`);
  }
  for (const place of [...places, ...exports].filter(needsCredentials)) {
    const { title, vendor } = providerOf(place) ?? {};
    throw refuse(
      `${place.name} is in ${title}, and on AWS there are no default ${vendor} credentials. Give it credentials.`,
    );
  }
}

/** Its secrets are in the order in which they must be written. */
export function deploymentOf({ config, files, secrets }: Packed, uses: readonly Use[], fn?: string): Deployment {
  const groups = secretGroups.filter((group) => secrets.has(group) && (group === "connection" || uses.includes(group)));
  return { version: 1, config, files, secrets: groups, function: fn };
}
