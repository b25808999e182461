import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { readPipelineKeys } from "../../functions/hosts/keys.ts";
import { retireKeys, rotateKey } from "../../infra/operator/keys.ts";
import { layout } from "../../infra/operator/layout.ts";
import { renewServerCertificate } from "../../infra/operator/nats-files.ts";
import type { NamedText } from "../../rules/catalog/pipeline-keys.ts";
import { decodeText } from "../../rules/documents/decode.ts";
import { stillOnOldKeys } from "../../rules/status/key-rotation.ts";
import { truncateList } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import { warnOfOutdatedAgents } from "../config/outdated-agents.ts";
import { readPipelineConfig } from "../config/read.ts";
import { locked } from "../files/lock.ts";
import { readUpTo, shownPath } from "../files/read.ts";
import { withFleet } from "../fleet/connect.ts";
import { print } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface KeyOptions {
  config: string;
  rootKey?: string;
  caKey?: string;
  force?: boolean;
  stolen?: boolean;
}

export function rotate(options: KeyOptions): Promise<ExitStatus> {
  return locked(options.config, async () => {
    const config = await readPipelineConfig(options.config);
    const id = rotateKey(
      config.keys,
      await readPipelineKeys(config),
      await readRootKey(options),
      options.stolen ?? false,
    );
    print(
      `The signing key is now ${id}. What the old key signed ${options.stolen ? "is void" : "stays trusted"}, while the workers sign it all again.`,
      `Give every worker ${shellWord(config.keys.list)} and ${shellWord(config.keys.signing)}.${options.stolen ? " Each lifted revocation stands again, until you lift it anew." : " Then run: hallpass keys retire"}`,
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
        ...truncateList(obstacles, 20).map((obstacle) => `  ${obstacle}`),
        "Try again when the workers and the clusters have caught up. To leave a cluster behind, add --force.",
      );
      return exitStatus.refused;
    }
    retireKeys(config.keys, keys, root);
    print(`Only the key ${keys.signer.keyId} is trusted now. Give every worker ${shellWord(config.keys.list)}.`);
    return exitStatus.success;
  });
}

export async function renewTls({ config, caKey }: KeyOptions): Promise<ExitStatus> {
  const settings = await readPipelineConfig(config);
  const authorityKey = await readOfflineKey(caKey, join(dirname(config), layout.authorityKey), "--ca-key");
  const expiry = await renewServerCertificate(dirname(config), settings.nats.url, authorityKey.text);
  warnOfOutdatedAgents(config, settings);
  const file = shellWord(join(dirname(config), layout.serverCertificate));
  print(
    `${file} and its key are new, and hold until ${expiry}. Where NATS runs, take them up with: nats-server --signal reload`,
  );
  return exitStatus.success;
}

function readRootKey({ config, rootKey }: KeyOptions): Promise<NamedText> {
  return readOfflineKey(rootKey, join(dirname(config), layout.rootPrivateKey), "--root-key");
}

async function readOfflineKey(given: string | undefined, usual: string, option: string): Promise<NamedText> {
  const file = given ?? usual;
  if (!given && !existsSync(file))
    throw new HallpassError("usage", `${shownPath(usual)} is not here. Say where it is with ${option} FILE.`);
  return { name: shownPath(file), text: decodeText(await readUpTo(file, MiB)) };
}
