import * as z from "zod";
import { documentKinds } from "../documents/document-kinds.ts";
import { limits } from "../limits.ts";
import { dnsLabel } from "../names.ts";
import { removalRetentionMs, type SourceLocation } from "../records/catalog.ts";
import { bucketProviders, bucketSchemes, gitScheme, providerOf } from "./bucket-providers.ts";
import { gitSettings } from "./git.ts";
import { duration, filePath, httpUrl, mayBeSecret } from "./settings.ts";
import { signers } from "./signers.ts";

// Where files come from, what must be true of them, and where they are copied to.

const bucketUrl = new RegExp(`^((?:${bucketSchemes.join("|")})://([A-Za-z0-9][\\w.-]*))(?:/([^*]*))?$`);
const urlForms = bucketSchemes.map((scheme) => `${scheme}://BUCKET`).join(" or ");
const urlRemedy = `Write ${urlForms}, and optionally /FOLDER.`;
const looksLikeGit = /^(?:[^/]*\/\/)?[^/]*@|^(git|ssh|https?)[+:].*\.git\b/;

const bucketAccess = {
  endpoint: httpUrl.optional().describe("A server that stands in for the provider's own."),
  credentials: filePath.optional().describe("For GCS: a credentials file. Without it, Google's default credentials."),
};

export const place = z.strictObject({
  url: z.string().regex(bucketUrl, urlRemedy).optional(),
  folder: filePath.optional(),
  region: z.string().optional(),
  profile: z.string().optional().describe("A profile in the AWS credentials file."),
  ...bucketAccess,
});

/** A bucket, or a local folder. */
export type StorageLocation = z.infer<typeof place>;

export function checkPlace(
  { url, folder, credentials }: StorageLocation,
  context: z.RefinementCtx,
  remedy: string,
): void {
  if ((url === undefined) === (folder === undefined)) context.addIssue(remedy);
  if (credentials === undefined || providerOf({ url })?.login === "file") return;
  const takers = bucketProviders.filter(({ login }) => login === "file").map(({ scheme }) => `${scheme}://`);
  const message = `Only a ${takers.join(" or ")} bucket takes this. For S3, name a profile.`;
  context.addIssue({ code: "custom", path: ["credentials"], message });
}

export const storageConfig = place.superRefine((it, context) => checkPlace(it, context, "Give either url or folder."));

const wave = z.strictObject({
  groups: z.array(dnsLabel).min(1, "List at least one group."),
  bake: duration
    .optional()
    .describe("How long after this wave has a version it goes on. Without it, a person promotes it."),
});

export const sourceConfig = z
  .strictObject({
    name: dnsLabel,
    ...place.shape,
    url: z
      .string()
      .refine((url) => !looksLikeGit.test(url), {
        error: "For a repository, write git: { url: URL } in the source's configuration.",
        abort: true,
        ...mayBeSecret,
      })
      .regex(bucketUrl, urlRemedy)
      .optional(),
    git: gitSettings.optional().describe("A Git repository, in place of url or folder."),
    default: z.boolean().default(false).describe("Whether gke:// paths and bare keys mean this source."),
    kinds: z.array(z.enum(documentKinds)).default(["WorkloadAllowlist"]),
    signedBy: signers.optional().describe("Each file needs a FILE.sigstore.json from one of these keys or identities."),
    approvals: z
      .int()
      .min(1, "Give 1 or more.")
      .max(limits.signaturesPerFile, `Give at most ${limits.signaturesPerFile}.`)
      .optional()
      .describe("How many different ones of signedBy must have signed. Without it, one."),
    admitImagesBy: z
      .enum(["name", "digest", "signature"])
      .default("name")
      .describe("With digest, only verified digests admit an image. With signature, they must be signed too."),
    uncheckedDigests: z.enum(["warn", "refuse"]).default("warn"),
    hold: duration
      .refine((ms) => ms <= removalRetentionMs, "Give at most 30d.")
      .prefault("24h")
      .describe("How long a cluster keeps a version that a workload depends on, once it is gone. 0 turns this off."),
    waves: z
      .array(wave)
      .default([])
      .describe("The order in which a new version reaches clusters. Those in no wave come last."),
  })
  .superRefine(({ git, ...source }, context) => {
    if (!git) return checkPlace(source, context, "Give either url or folder, or git for a repository.");
    for (const field of place.keyof().options.filter((it) => source[it] !== undefined))
      context.addIssue({
        code: "custom",
        path: [field],
        message: "Remove it. A repository's settings go under git.",
        ...mayBeSecret,
      });
  });
export type SourceConfig = z.infer<typeof sourceConfig>;

/** Limits that GKE does not enforce. */
const waivers = ["exact", "namespaces", "holders", "images", "ports", "fields"] as const;
export type Waiver = (typeof waivers)[number];

export const exportConfig = z.strictObject({
  name: dnsLabel,
  url: z.string().regex(/^gs:\/\/[A-Za-z0-9][\w.-]*(\/[^*]*)?$/, "Write gs://BUCKET or gs://BUCKET/FOLDER."),
  paths: z.array(z.string()).default(["gke://*"]),
  waive: z
    .array(z.enum(waivers))
    .default([])
    .describe(
      "Export allowlists with these limits too, which GKE does not enforce. exact covers all that generate writes by default.",
    ),
  ...bucketAccess,
});
export type ExportConfig = z.infer<typeof exportConfig>;

export function locationOf(config: Partial<Pick<SourceConfig, "name" | "url" | "git" | "default">>): SourceLocation {
  const [, bucket, , folder] = bucketUrl.exec(config.url ?? "") ?? [];
  const { name = "" } = config;
  const prefix = folder ? folder.replace(/\/?$/, "/") : "";
  return { name, bucket: config.git ? `${gitScheme}://${name}` : bucket, prefix, default: config.default ?? false };
}

/** The settings that say where a source's files are. Stored hashes are of this, so a bucket's must stay as it is. */
export function addressOf({ url, endpoint, folder, git }: SourceConfig): (string | undefined)[] {
  return git ? [git.url, git.ref, git.folder] : [url, endpoint, folder];
}

/** Without its scheme. A folder's is empty. */
export function bucketNameOf({ url = "" }: StorageLocation): string {
  return bucketUrl.exec(url)?.[2] ?? "";
}
