import { expect, test } from "vitest";
import * as z from "zod";
import { settingsOf } from "../../functions/hosts/settings.ts";
import { trustHash } from "../../rules/upload/trust.ts";
import { pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { makeKeys, trusting } from "../support/signing.ts";

const keys = makeKeys();
const key = { id: "a", name: "a" };
const forImages = (signers, signatureRepositories = []) => ({
  imageRules: new Map([["docker.io/*", { signers, signatureRepositories }]]),
});

/** The path of each field that has none of its own. A list's items are at `0`. */
function fieldsIn(schema, path = []): (string | number)[][] {
  if (schema.items?.properties) return fieldsIn(schema.items, [...path, 0]);
  if (!schema.properties) return [path];
  return Object.entries(schema.properties).flatMap(([name, field]) => fieldsIn(field, [...path, name]));
}

function hashWith(path, value) {
  const config = path.reduceRight((inner, step) => (step === 0 ? [inner] : { [step]: inner }), value);
  return settingsOf({ config, keys, sources: [] }).hash;
}

test("every field of the configuration counts, but those that are a machine's own", () => {
  const fields = fieldsIn(z.toJSONSchema(pipelineConfig, { io: "input", unrepresentable: "any" }));
  const ignored = fields.filter((path) => hashWith(path, "a") === hashWith(path, "b")).map((path) => path.join("."));
  expect(fields).toEqual(expect.arrayContaining(["folder", "endpoint"].map((name) => ["sources", 0, name])));
  expect(ignored.filter((name) => !/^(aws|gcsPush|gitWebhook)\./.test(name)).sort()).toEqual([
    "advisories.credentials",
    "advisories.profile",
    "archive.credentials",
    "archive.profile",
    "dockerConfig",
    "exports.0.credentials",
    "keys.list",
    "keys.root",
    "keys.signing",
    "nats.ca",
    "nats.credentials",
    "nats.observer",
    "nats.url",
    "registries.0.ca",
    "registries.0.signedBy.0.keys",
    "sources.0.credentials",
    "sources.0.git.ca",
    "sources.0.git.credentials",
    "sources.0.git.knownHosts",
    "sources.0.git.username",
    "sources.0.git.webhookSecretFile",
    "sources.0.profile",
    "sources.0.signedBy",
    "trustedRoot",
  ]);
  expect(ignored).toContain("gcsPush.port");
});

test("so does a field that the schema has yet to get", () => {
  expect(hashWith(["sources", 0, "later"], "a")).not.toBe(hashWith(["sources", 0, "later"], "b"));
});

test("what the key files hold counts", () => {
  const hashOf = (keys, trust = {}) =>
    settingsOf({ config: {}, keys, sources: [{ config: { name: "main" }, trust: trusting(trust) }] }).hash;
  const hashes = [
    hashOf(keys),
    hashOf(makeKeys()),
    hashOf(keys, { fileSigners: [key] }),
    hashOf(keys, { fileSigners: [key], approvals: 2 }),
    hashOf(keys, { fileSigners: [{ ...key, name: "alice" }] }),
    hashOf(keys, { fileSigners: [{ ...key, root: { hash: "1" } }] }),
    hashOf(keys, { fileSigners: [{ ...key, root: { hash: "2" } }] }),
    hashOf(keys, forImages([key])),
    hashOf(keys, forImages([{ ...key, root: { hash: "1" } }])),
    hashOf(keys, forImages([key], [{ name: "docker.io/a/signatures" }])),
  ];
  expect(new Set(hashes).size).toBe(hashes.length);
});

test("settings that release 0.1.0 had keep its hash, so that an upgrade changes no cluster's holds", () => {
  const trust = trusting({ fileSigners: [key], registries: ["docker.io"], ...forImages([key]) });
  expect(trustHash(trust)).toBe("7cf45122b9ef6642264d8b15f9ed1f59");
});
