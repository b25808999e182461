import { type Command, InvalidArgumentError, Option } from "commander";
import { bucketSchemes } from "../../schemas/config/bucket-providers.ts";
import { asDuration, configOption, lazily } from "./options.ts";

/** The commands that write the configuration and its credentials. */
export function declareOperatorCommands(program: Command): void {
  program
    .command("init")
    .description("write a configuration, its keys, and a NATS server's configuration")
    .option("--dir <dir>", "where to write them", ".")
    .option(
      "--source <url>",
      `${bucketSchemes.map((it) => `${it}://BUCKET`).join(", ")} or a folder; without it, the folder bucket`,
    )
    .option("--endpoint <url>", "a server that stands in for the bucket's provider, such as MinIO")
    .option("--region <name>", "the S3 bucket's region")
    .option("--nats-url <urls>", "NATS, as workers and clusters will reach it", "tls://localhost:4222")
    .action(lazily(async () => (await import("../commands/init.ts")).init));

  program
    .command("secrets")
    .description("keep the pipeline's secrets for the CDK stack")
    .command("push")
    .description("copy its keys and credentials to AWS Secrets Manager")
    .addOption(configOption())
    .action(lazily(async () => (await import("../commands/secrets.ts")).pushSecrets));
  program
    .command("cdk-app", { hidden: true })
    .action(lazily(async () => (await import("../commands/cdk-app.ts")).cdkApp));

  program
    .command("trusted-root")
    .description("keep the Sigstore trusted root that verifies keyless signatures")
    .command("refresh")
    .description("download the latest one through TUF")
    .argument("[file]", "where to write it", "trusted_root.json")
    .option("--mirror <url>", "a TUF repository to ask in place of Sigstore's public one", asMirror)
    .option("--tuf-root <file>", "the TUF root.json of a private Sigstore")
    .action(lazily(async () => (await import("../commands/trusted-root.ts")).refreshTrustedRoot));

  declareClusterCommands(program.command("cluster").description("change the clusters of the fleet"));
  declareKeyCommands(program.command("keys").description("replace the pipeline's keys"));
}

function declareClusterCommands(parent: Command): void {
  const load = () => import("../commands/cluster.ts");
  const command = (name: string, description: string) =>
    parent.command(name).description(description).argument("<name>", "the cluster's name").addOption(configOption());
  const withSettings = (it: Command) =>
    it
      .option("--approved-paths <list>", 'the paths that it may install, separated by commas; "" for none', joined)
      .option("--always-install <list>", "the paths that it installs with no synchronizer", joined)
      .option("--group <name>", 'the group that it is in; "" for none');

  withSettings(command("add", "add a cluster, and write its credentials")).action(
    lazily(async () => (await load()).addCluster),
  );
  withSettings(command("update", "change a cluster; what is left out stays as it is"))
    .addOption(new Option("--inherit-approved-paths", "drop its own approved paths").conflicts("approvedPaths"))
    .option("--new-credentials", "replace its credentials, and withdraw the old ones")
    .option("--yes", "go ahead even if it takes allowlists from the cluster's workloads")
    .addOption(
      new Option("--timeout <time>", "how long to wait for the cluster's answer")
        .argParser(asDuration)
        .default(5000, "5s"),
    )
    .action(lazily(async () => (await load()).updateCluster));
  command("remove", "remove a cluster, and withdraw its credentials").action(
    lazily(async () => (await load()).removeCluster),
  );
}

function declareKeyCommands(parent: Command): void {
  const load = () => import("../commands/keys.ts");
  const command = (name: string, description: string) =>
    parent.command(name).description(description).addOption(configOption());
  const rootKey = () => new Option("--root-key <file>", "the root's private key, or - for standard input");

  command("rotate", "sign with a new key, and go on trusting the old")
    .addOption(rootKey())
    .option("--stolen", "stop trusting the old at once, and carry over nothing that it signed")
    .action(lazily(async () => (await load()).rotate));
  command("retire", "stop trusting old keys, once nothing depends on them")
    .addOption(rootKey())
    .option("--force", "do so at once")
    .action(lazily(async () => (await load()).retire));
  command("renew-tls", "issue a new certificate for the NATS server")
    .option("--ca-key <file>", "the key of its authority")
    .action(lazily(async () => (await load()).renewTls));
}

/** The TUF library appends paths to it as text. */
function asMirror(text: string): string {
  if (/^https?:\/\/[^?#]+$/.test(text) && URL.canParse(text)) return text.replace(/\/+$/, "");
  throw new InvalidArgumentError("Give an https:// or http:// URL with no query.");
}

/** A repeated list adds up. Keeping only the last would silently uninstall the rest. */
function joined(list: string, earlier?: string): string {
  return earlier === undefined ? list : `${earlier},${list}`;
}
