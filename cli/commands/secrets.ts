import { readFileSync } from "node:fs";
import { Secrets } from "../../clients/aws/secrets.ts";
import { readSetup } from "../../functions/hosts/setup.ts";
import { pack } from "../../infra/aws/packing.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { awsNames, secretGroups } from "../../schemas/aws.ts";
import { readPipelineConfig } from "../io/config.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { exitStatus } from "../io/exit-status.ts";
import { print } from "../io/output.ts";

/** Copies the configuration's secret files to Secrets Manager, where the stack's functions read them. */
export async function pushSecrets(options: { config: string }): Promise<ExitStatus> {
  const { config } = await readSetup(await readPipelineConfig(options.config));
  const { secrets } = pack(config);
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
  return exitStatus.success;
}
