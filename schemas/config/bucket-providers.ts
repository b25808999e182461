interface Row {
  scheme: string;
  title: string;
  vendor: string;
  /** How its client logs in: as the AWS SDK does, or with the file that `credentials` names. */
  login: "aws" | "file";
}

/** What a `url` can name. After a new row, the type checker asks for its client in `clients/buckets/open.ts`. */
export const bucketProviders = [
  { scheme: "s3", title: "S3", vendor: "AWS", login: "aws" },
  { scheme: "gs", title: "GCS", vendor: "Google", login: "file" },
] as const satisfies readonly Row[];

type Provider = (typeof bucketProviders)[number];
export type BucketScheme = Provider["scheme"];

export const bucketSchemes = bucketProviders.map(({ scheme }) => scheme);

/** A Git source has no bucket, so a path names its files as `git://SOURCE/PATH`. */
export const gitScheme = "git";

/** A folder has no URL, and so none. */
export function providerOf({ url }: { url?: string }): Provider | undefined {
  return bucketProviders.find(({ scheme }) => url?.startsWith(`${scheme}://`));
}
