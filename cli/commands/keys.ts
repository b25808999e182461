import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { readPipelineKeys } from "../../functions/hosts/setup.ts";
import { retireKeys, rotateKey } from "../../infra/operator/keys.ts";
import { layout } from "../../infra/operator/layout.ts";
import { renewServerCertificate } from "../../infra/operator/nats-files.ts";
import type { NamedText } from "../../rules/catalog/pipeline-keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { stillOnOldKeys } from "../../rules/status/records.ts";
import { abridged } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { withFleet } from "../fleet/connect.ts";
import { readPipelineConfig } from "../io/config.ts";
import { locked } from "../io/config-edit.ts";
import type { ExitStatus } from "../io/exit-status.ts";
import { exitStatus } from "../io/exit-status.ts";
import { readUpTo, shownPath } from "../io/files.ts";
import { print } from "../io/output.ts";

export interface KeyOptions {
  config: string;
  rootKey?: string;
  force?: boolean;
}

export function rotate(options: KeyOptions): Promise<ExitStatus> {
  return locked(options.config, async () => {
    const config = await readPipelineConfig(options.config);
    const id = rotateKey(config.keys, await readPipelineKeys(config), await readRootKey(options));
    print(
      `The signing key is now ${id}. What the old key signed stays trusted, while the workers sign it all again.`,
      `Give every worker ${shellWord(config.keys.list)} and ${shellWord(config.keys.signing)}. Then run: hallpass keys retire`,
    );
    return exitStatus.success;
  });
}

export function retire(options: KeyOptions): Promise<ExitStatus> {
  return locked(options.config, async () => {
    const config = await readPipelineConfig(options.config);
    const [keys, root] = [await readPipelineKeys(config), await readRootKey(options)];
    if (keys.keyring.size === 1) {
      print("There is no old key to retire.");
      return exitStatus.success;
    }
    const obstacles = options.force
      ? []
      : await withFleet(config, async (fleet) => stillOnOldKeys(await fleet.read(), keys.signer.keyId));
    if (obstacles.length > 0) {
      print(
        "Nothing is retired, since clusters would drop what only an old key has signed:",
        ...abridged(obstacles, 20).map((obstacle) => `  ${obstacle}`),
        "Try again when the workers and the clusters have caught up. For a stolen key, add --force.",
      );
      return exitStatus.refused;
    }
    retireKeys(config.keys, keys, root);
    print(`Only the key ${keys.signer.keyId} is trusted now. Give every worker ${shellWord(config.keys.list)}.`);
    return exitStatus.success;
  });
}

export async function renewTls({ config }: KeyOptions): Promise<ExitStatus> {
  const expiry = await renewServerCertificate(dirname(config), (await readPipelineConfig(config)).nats.url);
  const file = shellWord(join(dirname(config), layout.serverCertificate));
  print(
    `${file} and its key are new, and hold until ${expiry}. Where NATS runs, take them up with: nats-server --signal reload`,
  );
  return exitStatus.success;
}

async function readRootKey({ config, rootKey }: KeyOptions): Promise<NamedText> {
  const file = rootKey ?? join(dirname(config), layout.rootPrivateKey);
  if (!rootKey && !existsSync(file))
    throw new HallpassError("usage", "Give the root's private key with --root-key FILE.");
  return { name: shownPath(file), text: decodeText(await readUpTo(file, MiB)) };
}
