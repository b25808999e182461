import * as z from "zod";

export const indexTypes = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
];
export const manifestTypes = [
  ...indexTypes,
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
];

const annotations = z.record(z.string(), z.string()).nullish();

const descriptor = z.object({
  mediaType: z.string().default(""),
  digest: z.string().regex(/^[a-z0-9]+:[0-9a-f]{64,128}$/),
  size: z.number().default(0),
  artifactType: z.string().optional(),
  annotations,
});
export type Descriptor = z.infer<typeof descriptor>;

const descriptors = z
  .array(descriptor)
  .nullish()
  .transform((list) => list ?? []);

/** An image's manifest, which has layers, or an index, which has manifests. OCI's and Docker's are alike here. */
export const ociManifest = z.object({
  schemaVersion: z.literal(2),
  manifests: descriptors,
  layers: descriptors,
  annotations,
});
export type OciManifest = z.infer<typeof ociManifest>;
