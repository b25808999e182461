import { readFileSync } from "node:fs";
import { Secrets } from "../../clients/aws/secrets.ts";
import { readDockerConfig } from "../../clients/registry/credentials.ts";
import { readSetup } from "../../functions/hosts/setup.ts";
import { pack } from "../../infra/aws/packing.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { awsNames, secretGroups } from "../../schemas/config/aws.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { readPipelineConfig } from "../config/read.ts";
import { shownPath } from "../files/read.ts";
import { print } from "../output/print.ts";

/** Copies the configuration's secret files to Secrets Manager, where the stack's functions read them. */
export async function pushSecrets(options: { config: string }): Promise<void> {
  const { config } = await readSetup(await readPipelineConfig(options.config));
  const { secrets } = pack(config);
  if (config.dockerConfig) await refuseHelpers(config.dockerConfig);
  // All are read before any is written, so that a missing file leaves the secrets as they were.
  const values = secretGroups.flatMap((group) => {
    const files = Object.entries(secrets.get(group) ?? {}).map(([name, path]) => [
      name,
      decodeText(readFileSync(path)),
    ]);
    return files.length > 0 ? { name: awsNames.secret(config.aws.name, group), files: Object.fromEntries(files) } : [];
  });

  const manager = new Secrets();
  for (const { name, files } of values) {
    await manager.write(name, files);
    print(`Wrote the secret ${name}.`);
  }
}

async function refuseHelpers(file: string): Promise<void> {
  const { credsStore, credHelpers } = await readDockerConfig(file);
  if (!credsStore && Object.keys(credHelpers ?? {}).length === 0) return;
  const remedy = "Give dockerConfig a file that has only auths.";
  throw new HallpassError(
    "invalid",
    `${shownPath(file)} names a credential helper, which a Lambda does not have. ${remedy}`,
  );
}
