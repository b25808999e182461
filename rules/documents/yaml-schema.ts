import yaml from "js-yaml";
import { resolvePlain } from "./scalars.ts";

/** The parser's own tag for a scalar that has neither quotes nor a tag. */
export const plainTag = "?";

/** It has no type for `<<`, since the parser would merge by the specification's rules and not by kubectl's. */
export const kubectlSchema = new yaml.Schema({
  implicit: [scalar(plainTag, (text) => resolvePlain(text) !== text, resolvePlain)],
  explicit: [
    tagged("null", ["object"]),
    tagged("bool", ["boolean"]),
    tagged("int", ["number", "bigint"]),
    tagged("float", ["number", "bigint"], (text) => Number(resolvePlain(text))),
    scalar(
      "tag:yaml.org,2002:binary",
      () => true,
      (text) => Buffer.from(text, "base64").toString(),
    ),
    // Any other tag, even `!!map`, only keeps a scalar as text and makes empty text of a missing value.
    ...(["scalar", "sequence", "mapping"] as const).map(
      (kind) => new yaml.Type("", { kind, multi: true, construct: (value: unknown) => value ?? "" }),
    ),
  ],
});

function scalar(tag: string, accepts: (text: string) => boolean, value: (text: string) => unknown): yaml.Type {
  return new yaml.Type(tag, {
    kind: "scalar",
    resolve: (text: unknown) => accepts(String(text ?? "")),
    construct: (text: unknown) => value(String(text ?? "")),
  });
}

function tagged(name: string, types: string[], value = resolvePlain): yaml.Type {
  return scalar(`tag:yaml.org,2002:${name}`, (text) => types.includes(typeof resolvePlain(text)), value);
}
