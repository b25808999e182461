import { type Caps, poolConfig, poolConfigKey } from "../../schemas/config/node-config.ts";
import type { Problem } from "../../schemas/problem.ts";
import { readConfig } from "../documents/config.ts";
import { valueAt } from "../documents/values.ts";

/** What a node may do, given its pool's Secret. A Secret that cannot be understood leaves it nothing. */
export function capsWithin(own: Caps, secret: unknown): { caps: Caps; problems: Problem[] } {
  if (secret === undefined) return { caps: own, problems: [] };
  const encoded = valueAt(secret, ["data", poolConfigKey]);
  const read =
    typeof encoded === "string"
      ? readConfig(Buffer.from(encoded, "base64"), poolConfig)
      : { problems: [{ message: "the Secret has no such key", remedy: "Add it, or delete the Secret." }] };
  const caps = { ...own };
  for (const cap of poolConfig.shape.may.unwrap().keyType.options)
    caps[cap] &&= !read.problems && read.value.may[cap] !== false;
  return { caps, problems: read.problems ?? [] };
}
