import { type Command, Option } from "commander";
import { defaultProfile, injectorNames, profileNames } from "../../schemas/kubernetes/profiles.ts";
import {
  asCount,
  asDuration,
  asMoment,
  collectOneOf,
  lazily,
  outputOption,
  registryOption,
  repeated,
  withQueryOptions,
} from "./options.ts";

const check = lazily(async () => (await import("../commands/check.ts")).check);
const checkFleet = lazily(async () => (await import("../commands/check-fleet.ts")).checkFleet);

/** The commands that work on files. */
export function declareFileCommands(program: Command): void {
  workloadCommand(program, "check", "give admission's verdict on workloads")
    .option("--allowlist <path>", "a file or folder of allowlists; may be repeated", repeated)
    .option("--since <time>", "with --cluster: also list the requesters since then that would be refused", asMoment)
    .option("--exempt-namespaces", "with --cluster: add other engines' exempt namespaces to JSON, or to a preview")
    .addOption(
      new Option("--fleet", "ask every cluster what the allowlists would refuse, in place of manifests").conflicts([
        "cluster",
        "kubeconfig",
        "context",
        "namespace",
        "profile",
        "injected",
        "agentConfig",
        "since",
        "exemptNamespaces",
      ]),
    )
    .option("--as <path>", "with --fleet: where each --allowlist will be uploaded; may be repeated", repeated)
    .addOption(
      new Option("--timeout <time>", "with --fleet: how long to wait for answers; without it, 5s").argParser(
        asDuration,
      ),
    )
    .addOption(new Option("--config <file>", "with --fleet or --since: the pipeline's configuration").conflicts("dir"))
    .option("--dir <dir>", "with --fleet or --since: a local stack's folder")
    .option(
      "--cluster-name <name>",
      "with --fleet: a cluster to ask, and may be repeated; with --since: the cluster's name in the fleet",
      repeated,
    )
    .addOption(outputOption("sarif"))
    .action((manifests, options) => (options.fleet ? checkFleet : check)(manifests, options));

  workloadCommand(program, "generate", "print an exact allowlist for each workload that needs one")
    .option("--strict", "admit images only by their digests, from any mirror")
    .addOption(new Option("--any-tag", "admit any tag or digest of each image").conflicts("strict"))
    .option(
      "--free <path>",
      "admit any value of a field, such as containers[agent].env[CLUSTER]; may be repeated",
      repeated,
    )
    .option("--sidecar <container>", "write a sidecar allowlist for this container; may be repeated", repeated)
    .addOption(registryOption())
    .option("--update <file>", "print this file's allowlists with the workloads added, and say what that changes")
    .option("--allow-wider", "with --update: go ahead even if an allowlist would admit more than a new version")
    .option("--prune", "with --update: drop what these workloads do not need, such as the version before")
    .addOption(new Option("--output-dir <dir>", "write each allowlist to a file of its own").conflicts("update"))
    .addOption(
      new Option("--from-denials", "read what warn and audit let through, in place of manifests").conflicts([
        "cluster",
        "kubeconfig",
        "context",
        "update",
        "strict",
        "anyTag",
        "free",
        "sidecar",
        "profile",
        "injected",
        "agentConfig",
      ]),
    )
    .option("--since <time>", "with --from-denials: from a time, or from so long ago, such as 7d", asMoment)
    .addOption(new Option("--config <file>", "with --from-denials: the pipeline's configuration").conflicts("dir"))
    .option("--dir <dir>", "with --from-denials: a local stack's folder")
    .action(lazily(async () => (await import("../commands/generate.ts")).generate));

  program
    .command("diff")
    .description("say whether new allowlists admit more than the old, and what")
    .usage("[options] OLD NEW")
    .argument("<path...>", "OLD and NEW, each a file, a folder or -; only NEW with --cluster, --config or --dir")
    .addOption(new Option("--cluster", "compare with a cluster's allowlists").conflicts(["config", "dir"]))
    .option("--kubeconfig <file>", "with --cluster; without it, as kubectl")
    .option("--context <name>", "with --cluster; without it, the current one")
    .addOption(new Option("--config <file>", "compare with the catalog of this pipeline").conflicts("dir"))
    .option("--dir <dir>", "compare with the catalog of a local stack")
    .addOption(
      new Option("--by-path", "take an allowlist whose file moves for a new one").conflicts([
        "cluster",
        "config",
        "dir",
      ]),
    )
    .addOption(outputOption("markdown"))
    .action(lazily(async () => (await import("../commands/diff.ts")).diff));

  program
    .command("verify")
    .description("run the pipeline's checks on files, before you upload them")
    .argument("<file...>", "files, folders, or - for standard input")
    .option("--key <file>", "require FILE.sigstore.json from this cosign key; may be repeated", repeated)
    .option("--identity <id>", "or from this identity, or one that a ^pattern$ matches; may be repeated", repeated)
    .option("--issuer <url>", "the OIDC issuer of every --identity, or of each in turn", repeated)
    .option("--approvals <count>", "require signatures from so many different keys and identities", asCount)
    .addOption(registryOption())
    .option(
      "--image-key <file>",
      "require every image to have a digest that this key signed; may be repeated",
      repeated,
    )
    .option("--image-identity <id>", "or that this identity signed; may be repeated", repeated)
    .option("--image-issuer <url>", "the OIDC issuer of every --image-identity, or of each in turn", repeated)
    .option("--signature-repository <repository>", "also look for images' signatures there; may be repeated", repeated)
    .option("--trusted-root <file>", "for identities: a trusted_root.json; without it, Sigstore's public one")
    .option("--require-digests", "require every image to have a digest that is in its registry")
    .addOption(outputOption())
    .action(lazily(async () => (await import("../commands/verify.ts")).verify));

  withQueryOptions(program.command("inspect"), "--advisories <place>")
    .description("show what a node agent would read from programs")
    .argument("<binary...>", "files, folders, or - for standard input")
    .action(lazily(async () => (await import("../commands/inspect.ts")).inspect));
}

function workloadCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument("[manifest...]", "files, folders, or - for standard input")
    .addOption(
      new Option("--profile <name>", `the constraints to apply; without it, ${defaultProfile}`).choices(profileNames),
    )
    .option("-n, --namespace <name>", "the namespace of workloads that name none; with --cluster, the only one to read")
    .option("--cluster", "read the live workloads of a cluster, in place of manifests")
    .option("--kubeconfig <file>", "with --cluster; without it, as kubectl")
    .option("--context <name>", "with --cluster; without it, the current one")
    .option(
      "--injected <name>",
      `overlook what a webhook adds: ${injectorNames.join(" or ")}; may be repeated`,
      collectOneOf(injectorNames),
    )
    .option(
      "--agent-config <file>",
      "take each namespace's profile, and what is injected or redacted, from a cluster agent's file",
    );
}
