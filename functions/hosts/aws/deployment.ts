import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Secrets } from "../../../clients/aws/secrets.ts";
import { replaceFile } from "../../../clients/files/write-file.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { archiveVariable, awsNames, bucketVariable, type SecretGroup } from "../../../schemas/config/aws.ts";
import { mapFiles } from "../../../schemas/config/config-files.ts";
import type { PipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import type { StorageLocation } from "../../../schemas/config/source-config.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { refuseGitSources } from "./refuse-git.ts";

/** What the stack puts beside a bundle. It holds no secret. */
export interface Deployment {
  version: 1;
  /** Its files are named, and have no paths. */
  config: PipelineConfig;
  /** The public files' texts. */
  files: Record<string, string>;
  /** The secrets that this bundle may read. */
  secrets: SecretGroup[];
  /** The function that it runs. The dispatcher and the endpoint for pushes have none. */
  function?: string;
}

export const deploymentFile = "deployment.json";

export function readDeployment(folder: string): Deployment {
  return JSON.parse(readFileSync(join(folder, deploymentFile), "utf8"));
}

/** Lays a deployment's files out in a private folder, where the clients that read them expect them. */
export class Unpacker {
  readonly #deployment: Deployment;
  readonly #secrets = new Secrets();
  readonly #folder = mkdtempSync(join(tmpdir(), "hallpass-"));

  constructor(deployment: Deployment) {
    refuseGitSources(deployment.config);
    this.#deployment = deployment;
  }

  /** The configuration, with the secrets as they are now. `fingerprint` changes when they do. */
  async unpack(): Promise<{ config: PipelineConfig; fingerprint: string }> {
    const { config, secrets } = this.#deployment;
    const files = { ...this.#deployment.files };
    // A rotation writes the key list and then the key, so read in the other order they always belong together.
    for (const group of secrets.toReversed())
      Object.assign(files, await this.#secrets.read(awsNames.secret(config.aws.name, group)));
    for (const [name, text] of Object.entries(files)) replaceFile(join(this.#folder, name), text);

    const placed = mapFiles(config, (name, group) => {
      if (group && secrets.includes(group) && files[name] === undefined) {
        throw new HallpassError(
          "unavailable",
          `the secret ${awsNames.secret(config.aws.name, group)} is older than the stack. Run hallpass secrets push.`,
        );
      }
      return join(this.#folder, name);
    });
    const dockerConfig = secrets.includes("registries") ? placed.dockerConfig : undefined;
    return {
      config: {
        ...placed,
        dockerConfig,
        sources: placed.sources.map((it) => withItsBucket(it, bucketVariable(it.name))),
        archive: withItsBucket(placed.archive, archiveVariable),
      },
      fingerprint: sha256(JSON.stringify(files)),
    };
  }
}

/** A folder stands for a bucket whose name was not known until the stack was deployed. */
function withItsBucket<T extends StorageLocation>(place: T, variable: string): T {
  const bucket = process.env[variable];
  return place.folder && bucket ? { ...place, folder: undefined, url: `s3://${bucket}` } : place;
}
