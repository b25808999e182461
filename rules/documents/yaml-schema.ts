import yaml from "js-yaml";
import { resolvePlain } from "./scalars.ts";

/**
 * In kubectl, `<<` overrides the keys above it; in the YAML specification it does not. So the parser is kept from
 * merging: each `<<` becomes a key of its own, with this prefix, and `expand` merges them in order.
 */
export const mergeKeyPrefix = "\0<<";

export function kubectlSchema(): yaml.Schema {
  let merges = 0;
  return yaml.FAILSAFE_SCHEMA.extend({
    implicit: [
      scalar("!plain", (text) => resolvePlain(text) !== text, resolvePlain),
      scalar(
        "!merge",
        (text) => text === "<<",
        () => `${mergeKeyPrefix}${merges++}`,
      ),
    ],
    explicit: [
      tagged("null", "object"),
      tagged("bool", "boolean"),
      tagged("int", "number"),
      tagged("float", "number"),
      scalar(
        "tag:yaml.org,2002:binary",
        () => true,
        (text) => Buffer.from(text, "base64").toString(),
      ),
      // Any other tag is ignored.
      ...(["scalar", "sequence", "mapping"] as const).map((kind) => new yaml.Type("", { kind, multi: true })),
    ],
  });
}

function scalar(tag: string, accepts: (text: string) => boolean, value: (text: string) => unknown): yaml.Type {
  return new yaml.Type(tag, {
    kind: "scalar",
    resolve: (text: string | null) => accepts(text ?? ""),
    construct: (text: string | null) => value(text ?? ""),
  });
}

function tagged(name: string, type: string): yaml.Type {
  return scalar(`tag:yaml.org,2002:${name}`, (text) => typeof resolvePlain(text) === type, resolvePlain);
}
