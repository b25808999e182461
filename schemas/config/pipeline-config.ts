import * as z from "zod";
import type { SourceLocation } from "../records/catalog.ts";
import { advisoriesConfig } from "./advisories-config.ts";
import { awsConfig } from "./aws.ts";
import { clusterConfig, groupConfig, groupsAbove, levelFields } from "./fleet-config.ts";
import { registryConfig } from "./registry-config.ts";
import { filePath, httpUrl, interval, listener, natsSettings, port } from "./settings.ts";
import { exportConfig, locationOf, sourceConfig, storageConfig } from "./source-config.ts";

export const defaultPushPort = 8080;

const pushListener = z.strictObject({ ...listener, port: port.default(defaultPushPort) });

const gcsPush = pushListener.extend({
  audience: z.string().min(1, "Give the subscription's audience."),
  serviceAccounts: z.array(z.string()).min(1, "List the email address of each account that Pub/Sub pushes as."),
  keysUrl: httpUrl
    .refine((url) => /^https:|^http:\/\/(localhost|127\.0\.0\.1)[:/]/.test(url), "Give an https URL.")
    .default("https://www.googleapis.com/oauth2/v3/certs"),
});
export type GcsPushSettings = z.infer<typeof gcsPush>;

const fields = z.strictObject({
  version: z.literal(1),
  nats: natsSettings.extend({
    observer: filePath.optional().describe("A read-only credential, which status and events use if it is given."),
    replicas: z.int().min(1, "Give 1 to 5.").max(5, "Give 1 to 5.").default(1),
  }),
  keys: z.strictObject({
    root: filePath.describe("The root public key."),
    list: filePath.describe("The list of pipeline keys, signed by the root key."),
    signing: filePath.describe("The pipeline's private key."),
  }),
  sources: z.array(sourceConfig).min(1, "List at least one source."),
  registries: z.array(registryConfig).default([]).describe("The only registries that the pipeline contacts."),
  dockerConfig: filePath.optional().describe("A Docker config.json with the registries' credentials."),
  trustedRoot: filePath.optional().describe("For keyless signatures. Without it, Sigstore's public one, as shipped."),
  gcsPush: gcsPush.optional().describe("Where the worker takes Pub/Sub's pushes of GCS notifications."),
  gitWebhook: pushListener
    .optional()
    .describe("Where the worker takes the webhooks of Git sources that have a secret."),
  exports: z.array(exportConfig).default([]),
  advisories: advisoriesConfig
    .optional()
    .describe("OSV files or OSV's export, for findings and for hallpass inventory."),
  archive: storageConfig
    .prefault({ folder: "archive" })
    .describe("Where revocations, spent signatures and the audit trail are kept."),
  ...levelFields,
  groups: z.array(groupConfig).default([]),
  clusters: z.array(clusterConfig).default([]),
  aws: awsConfig.prefault({}).describe("For the CDK stack."),
  reconcileEvery: interval.prefault("1m"),
  retryDelays: z.array(interval).prefault(["1s", "5s", "30s", "2m", "10m"]),
});
export type PipelineConfig = z.infer<typeof fields>;

type Objection = [path: PropertyKey[], remedy: string];

export const pipelineConfig = fields.superRefine((config, context) => {
  for (const check of [repeats, secondDefaults, overlaps, secondListener, strayGroups, strayWaves]) {
    for (const [path, message] of check(config)) context.addIssue({ code: "custom", path, message });
  }
});

function* repeats({ sources, exports, groups, clusters, registries }: PipelineConfig): Iterable<Objection> {
  for (const [list, items] of Object.entries({ sources, exports, groups, clusters })) {
    for (const at of repeated(items.map(({ name }) => name)))
      yield [[list, at, "name"], "Give each a name of its own."];
  }
  for (const field of ["natsUser", "reportKey"] as const) {
    for (const at of repeated(clusters.map((cluster) => cluster[field]))) {
      yield [["clusters", at, field], "Each cluster needs its own. Run hallpass cluster add in place of copying."];
    }
  }
  for (const at of repeated(registries.map(({ host }) => host.toLowerCase()))) {
    yield [["registries", at, "host"], "List each registry once."];
  }
}

function repeated(values: (string | undefined)[]): number[] {
  const seen = new Set<string>();
  return values.flatMap((value, at) => (value !== undefined && seen.size === seen.add(value).size ? at : []));
}

function* secondDefaults({ sources }: PipelineConfig): Iterable<Objection> {
  const [first, ...others] = sources.filter((source) => source.default);
  for (const other of others) {
    yield [["sources", sources.indexOf(other), "default"], `${first?.name} is the default already.`];
  }
}

/** An export into a source would trigger itself, and the archive must outlive the emptying of one. */
function* overlaps({ sources, exports, archive }: PipelineConfig): Iterable<Objection> {
  const places = [
    ...sources.map((source, at) => ({
      ...locationOf(source),
      ...(source.git && { bucket: `${source.git.url} ${source.git.ref}`, prefix: source.git.folder }),
      noun: "source",
      path: ["sources", at, source.git ? "git" : "url"],
    })),
    ...exports.map((target, at) => ({ ...locationOf(target), noun: "export", path: ["exports", at, "url"] })),
    { ...locationOf(archive), noun: "archive", path: ["archive", "url"] },
  ];
  for (const [at, later] of places.entries()) {
    const earlier = places.slice(0, at).find((place) => overlap(place, later));
    if (earlier) yield [later.path, `Keep it apart from the ${earlier.noun} ${earlier.name}.`];
  }
}

function overlap(a: SourceLocation, b: SourceLocation): boolean {
  return (
    a.bucket !== undefined && a.bucket === b.bucket && (a.prefix.startsWith(b.prefix) || b.prefix.startsWith(a.prefix))
  );
}

function* secondListener({ gcsPush, gitWebhook }: PipelineConfig): Iterable<Objection> {
  if (gcsPush && gitWebhook) yield [["gitWebhook"], "Remove it. Webhooks come to the host and port of gcsPush."];
}

function* strayGroups({ groups, clusters }: PipelineConfig): Iterable<Objection> {
  for (const [list, members] of Object.entries({ groups, clusters })) {
    for (const [at, member] of members.entries()) {
      const above = groupsAbove(member, groups);
      if (member.group !== undefined && above.length === 0) yield [[list, at, "group"], "Name one of those in groups."];
      if (above.includes(member)) yield [[list, at, "group"], "A group cannot be inside itself."];
    }
  }
}

function* strayWaves({ sources, groups }: PipelineConfig): Iterable<Objection> {
  for (const [position, { waves }] of sources.entries()) {
    const named = waves.flatMap((wave, at) =>
      wave.groups.map((name, item) => ({ name, path: ["sources", position, "waves", at, "groups", item] })),
    );
    const repeats = repeated(named.map(({ name }) => name));
    for (const [at, { name, path }] of named.entries()) {
      if (!groups.some((group) => group.name === name)) yield [path, "Name one of those in groups."];
      if (repeats.includes(at)) yield [path, "A group can be in only one wave."];
    }
  }
}
