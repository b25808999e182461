import * as z from "zod";
import type { SourceLocation } from "./catalog.ts";
import { dnsLabel } from "./names.ts";
import { filePath, interval, natsSettings } from "./settings.ts";

export const documentKinds = ["WorkloadAllowlist"] as const;

const bucketUrl = /^(s3:\/\/[A-Za-z0-9][\w.-]*)(?:\/([^*]*))?$/;

const source = z
  .strictObject({
    name: dnsLabel,
    url: z.string().regex(bucketUrl, "Write s3://BUCKET or s3://BUCKET/FOLDER.").optional(),
    folder: filePath.optional(),
    default: z.boolean().default(false).describe("Whether gke:// paths and bare keys mean this source."),
    kinds: z.array(z.enum(documentKinds)).default(["WorkloadAllowlist"]),
    endpoint: z.url({ protocol: /^https?$/, error: "Give an http or https URL." }).optional(),
    region: z.string().optional(),
    profile: z.string().optional().describe("A profile in the AWS credentials file."),
  })
  .refine(({ url, folder }) => (url === undefined) !== (folder === undefined), "Give either url or folder.");
export type SourceConfig = z.infer<typeof source>;

/** A list, or one string of paths separated by commas. The empty string approves nothing. */
const paths = z.union(
  [z.array(z.string()), z.string().transform((text) => text.split(",").flatMap((path) => path.trim() || []))],
  "Give a list of paths.",
);

const cluster = z.strictObject({
  name: dnsLabel,
  approvedPaths: paths.optional(),
  alwaysInstall: paths.optional(),
});
export type ClusterConfig = z.infer<typeof cluster>;

export const pipelineConfig = z
  .strictObject({
    version: z.literal(1),
    nats: natsSettings.extend({ replicas: z.int().min(1, "Give 1 to 5.").max(5, "Give 1 to 5.").default(1) }),
    keys: z.strictObject({
      root: filePath.describe("The root public key."),
      list: filePath.describe("The list of pipeline keys, signed by the root key."),
      signing: filePath.describe("The pipeline's private key."),
    }),
    sources: z.array(source).min(1, "List at least one source."),
    approvedPaths: paths.optional(),
    alwaysInstall: paths.optional(),
    clusters: z.array(cluster).default([]),
    reconcileEvery: interval.prefault("1m"),
    retryDelays: z.array(interval).prefault(["1s", "5s", "30s", "2m", "10m"]),
  })
  .superRefine(({ sources, clusters }, context) => {
    const refuse = (path: PropertyKey[], message: string) => context.addIssue({ code: "custom", path, message });
    for (const [list, items] of Object.entries({ sources, clusters })) {
      const names = new Set<string>();
      items.forEach(({ name }, at) => {
        if (names.has(name)) refuse([list, at, "name"], "Give each a name of its own.");
        names.add(name);
      });
    }
    sources.map(locationOf).forEach((later, at, all) => {
      for (const earlier of all.slice(0, at)) {
        if (earlier.default && later.default)
          refuse(["sources", at, "default"], `${earlier.name} is the default already.`);
        if (overlap(earlier, later)) refuse(["sources", at, "url"], `Keep it apart from the source ${earlier.name}.`);
      }
    });
  });
export type PipelineConfig = z.infer<typeof pipelineConfig>;

export function locationOf({ name, url = "", default: isDefault }: SourceConfig): SourceLocation {
  const [, bucket, folder] = bucketUrl.exec(url) ?? [];
  return { name, bucket, prefix: folder ? folder.replace(/\/?$/, "/") : "", default: isDefault };
}

function overlap(a: SourceLocation, b: SourceLocation): boolean {
  return (
    a.bucket !== undefined && a.bucket === b.bucket && (a.prefix.startsWith(b.prefix) || b.prefix.startsWith(a.prefix))
  );
}
