import { redactionFlaws } from "../../rules/admission/redaction.ts";
import { unplaced } from "../../rules/documents/read.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { type NodeAgentConfig, nodeAgentConfig } from "../../schemas/node-config.ts";
import { locator, parseConfig } from "./config-file.ts";
import { readUpTo } from "./files.ts";
import { invalidFile } from "./problems.ts";

/** Apart from the others, so that a node agent loads none of their schemas. */
export async function readNodeConfig(path: string): Promise<NodeAgentConfig> {
  const config = parseConfig(path, await readUpTo(path, uploadLimits.bytes), nodeAgentConfig);
  const flaws = redactionFlaws(config.tracing.redact, ["tracing", "redact"]);
  if (flaws.length > 0) throw invalidFile(path, flaws.map(unplaced({}).locate));
  const { beside } = locator(path);
  return {
    ...config,
    gateway: { ...config.gateway, ca: beside(config.gateway.ca) },
    wrapper: config.wrapper && {
      socket: beside(config.wrapper.socket),
      specFolders: config.wrapper.specFolders.map(beside),
    },
    token: beside(config.token),
    rootKey: config.rootKey && beside(config.rootKey),
  };
}
