import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Registry } from "../../clients/registry/registry.ts";
import { canonicalHost } from "../../rules/images/repository.ts";
import { quoted } from "../../rules/text/printable.ts";
import { registryHost } from "../../schemas/config/registry-config.ts";
import { HallpassError } from "../../schemas/errors.ts";

/** The registries named with `--registry`, with the credentials that `docker login` left. No other is ever asked. */
export function namedRegistries(hosts: readonly string[] = []): Map<string, Registry> {
  const file = join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  const dockerConfig = existsSync(file) ? file : undefined;
  return new Map(
    hosts.map((given) => {
      const [issue] = registryHost.safeParse(given).error?.issues ?? [];
      if (issue) throw new HallpassError("usage", `--registry ${quoted(given)}: ${issue.message}`);
      const host = canonicalHost(given);
      return [host, new Registry({ host, dockerConfig })];
    }),
  );
}
