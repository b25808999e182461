import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../clients/files/write-file.ts";
import { configTemplate, type FirstSettings, ignoredByGit } from "../../infra/operator/config-template.ts";
import { createKeys } from "../../infra/operator/keys.ts";
import { layout, publicMode } from "../../infra/operator/layout.ts";
import { accountsFor, createNatsFiles, serversOf } from "../../infra/operator/nats-files.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { sourceConfig } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { parsePipelineConfig } from "../config/read.ts";
import { shownPath } from "../files/read.ts";
import { print } from "../output/print.ts";

interface InitOptions {
  dir: string;
  natsUrl: string;
  source?: string;
  endpoint?: string;
  region?: string;
}

export async function init(options: InitOptions): Promise<void> {
  const { dir, natsUrl } = options;
  const path = (name: string) => join(dir, name);
  const taken = [layout.config, "keys", "nats"].map(path).find((file) => existsSync(file));
  if (taken) {
    throw new HallpassError("usage", `${shownPath(taken)} exists, and init overwrites nothing. Give another --dir.`);
  }
  serversOf(natsUrl);
  const text = configTemplate({ natsUrl, source: sourceFrom(options) });
  const config = parsePipelineConfig(path(layout.config), Buffer.from(text));

  createKeys(dir);
  await createNatsFiles(dir, natsUrl);
  replaceFile(path(layout.accounts), accountsFor(dir, config));
  for (const folder of ["keys", "nats", "clusters"])
    replaceFile(path(`${folder}/.gitignore`), ignoredByGit, publicMode);
  for (const { folder } of config.sources) if (folder) mkdirSync(folder, { recursive: true });
  if (!existsSync(path("cdk.json")))
    replaceFile(path("cdk.json"), '{ "app": "npx --no-install hallpass cdk-app" }\n', publicMode);
  replaceFile(path(layout.config), text, publicMode);

  const typed = (name: string) => shellWord(path(name));
  const withConfig = dir === "." ? "" : ` --config ${typed(layout.config)}`;
  print(
    `Wrote ${typed(layout.config)}, its keys, and a NATS server's configuration.`,
    `Move ${typed(layout.rootPrivateKey)} offline. Only hallpass keys needs it, and no other key can replace it.`,
    `Keep ${typed(layout.authorityKey)} with it. Only hallpass keys renew-tls needs that.`,
    "Next:",
    `  hallpass cluster add NAME${withConfig}`,
    `  nats-server --config ${typed(layout.serverConfig)}`,
    `  hallpass worker${withConfig}`,
  );
}

function sourceFrom({ source = "bucket", endpoint, region }: InitOptions): FirstSettings["source"] {
  const place = /^\w{2,}:/.test(source) ? { url: source } : { folder: source };
  const settings = { name: "main", ...place, endpoint, region, default: true };
  const [issue] = sourceConfig.safeParse(settings).error?.issues ?? [];
  if (issue)
    throw new HallpassError("usage", `--${issue.path[0] === "endpoint" ? "endpoint" : "source"}: ${issue.message}`);
  return settings;
}
