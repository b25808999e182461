import { Readable } from "node:stream";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  NoSuchKey,
  NotFound,
  PutObjectCommand,
  S3Client,
  type S3ClientConfig,
  S3ServiceException,
} from "@aws-sdk/client-s3";
import * as z from "zod";
import { bucketNameOf, locationOf, type StorageLocation } from "../../schemas/config/source-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { formDecode } from "../../schemas/nats/work.ts";
import { transport } from "../aws/sdk.ts";
import { readLimited } from "../read-stream.ts";
import type { Archive, Bucket, BucketFile, IsEnough, PrefixListing, ProbeTarget } from "./bucket.ts";

const regionName = z
  .string()
  .regex(/^[a-z\d-]{1,63}$/i)
  .optional()
  .catch(undefined);
/** The reply to a HEAD has only the header, and some servers name the region only in the body. */
const redirect = z.object({
  $response: z.object({
    statusCode: z.literal([301, 307, 400]),
    headers: z.object({ "x-amz-bucket-region": regionName }),
  }),
  Region: regionName,
});

/** S3, or anything that speaks its API. Credentials come from the AWS SDK's usual places. */
export class S3Bucket implements Bucket, PrefixListing, Archive, ProbeTarget {
  readonly #settings: S3ClientConfig;
  readonly #bucket: string;
  readonly #prefix: string;
  #client: S3Client;
  /** Where a redirect has said that the bucket is. */
  #region: string | undefined;

  constructor(source: StorageLocation, silenceMs = 10_000) {
    const { endpoint, region, profile } = source;
    this.#bucket = bucketNameOf(source);
    this.#prefix = locationOf(source).prefix;
    this.#settings = {
      endpoint,
      profile,
      region: region ?? (endpoint ? "us-east-1" : undefined),
      forcePathStyle: endpoint !== undefined,
      ...transport({ socketTimeout: silenceMs }),
      // It works only for requests that have no options of their own, such as a signal.
      cacheMiddleware: true,
    };
    this.#client = new S3Client(this.#settings);
  }

  read(path: string, maxBytes: number): Promise<BucketFile | undefined> {
    return this.#attempt(path, async () => {
      try {
        const { Body, ETag, VersionId } = await this.#client.send(new GetObjectCommand(this.#object(path)));
        if (!(Body instanceof Readable)) throw new Error("the reply has no body");
        return { bytes: await readLimited(Body, maxBytes), version: versionOf(ETag), versionId: VersionId };
      } catch (error) {
        if (error instanceof NoSuchKey) return undefined;
        throw error;
      }
    });
  }

  async version(path: string): Promise<string | undefined> {
    const version = await this.#attempt(path, async () => {
      try {
        return versionOf((await this.#client.send(new HeadObjectCommand(this.#object(path)))).ETag);
      } catch (error) {
        if (error instanceof NotFound) return undefined;
        throw error;
      }
    });
    // A HEAD has no body, so its 404 may be for the bucket. Only a GET says which.
    return version ?? (await this.read(path, 0))?.version;
  }

  list(isEnough?: IsEnough): Promise<Map<string, string>> {
    return this.#list("", isEnough);
  }

  startingWith(prefix: string): Promise<Map<string, string>> {
    return this.#list(prefix);
  }

  async #list(prefix: string, isEnough?: IsEnough): Promise<Map<string, string>> {
    const versions = new Map<string, string>();
    let token: string | undefined;
    do {
      // XML cannot carry every character that a key can.
      const query = {
        Bucket: this.#bucket,
        Prefix: this.#prefix + prefix,
        ContinuationToken: token,
        EncodingType: "url",
      } as const;
      token = await this.#attempt("", async () => {
        const page = await this.#client.send(new ListObjectsV2Command(query));
        for (const { Key = "", ETag } of page.Contents ?? []) {
          const path = (page.EncodingType === "url" ? formDecode(Key) : Key).slice(this.#prefix.length);
          versions.set(path, versionOf(ETag));
          if (isEnough?.(path)) return undefined;
        }
        if (page.IsTruncated === false) return undefined;
        if (!page.NextContinuationToken) throw new Error("the listing stopped part-way");
        return page.NextContinuationToken;
      });
    } while (token);
    return versions;
  }

  async pathsBelow(folder: string): Promise<string[]> {
    return [...(await this.#list(folder)).keys()];
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.#attempt(path, async () => {
      try {
        await this.#client.send(new PutObjectCommand({ ...this.#object(path), Body: bytes, IfNoneMatch: "*" }));
        return true;
      } catch (error) {
        if (error instanceof S3ServiceException && error.$metadata.httpStatusCode === 412) return false;
        throw error;
      }
    });
  }

  async remove(path: string): Promise<void> {
    await this.#attempt(path, () => this.#client.send(new DeleteObjectCommand(this.#object(path))));
  }

  #object(path: string) {
    return { Bucket: this.#bucket, Key: this.#prefix + path };
  }

  async #attempt<T>(path: string, request: () => Promise<T>): Promise<T> {
    try {
      return await this.#inItsRegion(request);
    } catch (cause) {
      const reason =
        cause instanceof Error && cause.name !== "Error" ? `${cause.name}: ${cause.message}` : messageOf(cause);
      const advice = this.#regionAdvice(cause);
      const message = advice ? `${reason.replace(/\.$/, "")}. ${advice}` : reason;
      throw new HallpassError("unavailable", `s3://${this.#bucket}/${this.#prefix}${path}: ${message}`, { cause });
    }
  }

  /** The SDK's `followRegionRedirects` pays for the redirect on every request, and misses most of the 400s. */
  async #inItsRegion<T>(request: () => Promise<T>): Promise<T> {
    const { config } = this.#client;
    try {
      return await request();
    } catch (error) {
      const { region } = redirectIn(error);
      if (!region || region === (await config.region())) throw error;
      if (region !== this.#region) {
        this.#client = new S3Client({ ...this.#settings, region, credentials: config.credentials });
        this.#region = region;
      }
      return request();
    }
  }

  #regionAdvice(error: unknown): string | undefined {
    const { isMoved, region } = redirectIn(error);
    const settings = this.#settings.endpoint ? "`region` and `endpoint`" : "`region`";
    if (isMoved) return `The bucket is in ${region ?? "another region"}: set ${settings} for that region.`;
    const isElsewhere = this.#region !== undefined && this.#region !== this.#settings.region;
    return isElsewhere ? `The bucket is in ${this.#region}: set \`region\` to that.` : undefined;
  }
}

/** A 400 may name the bucket's region and still be about something else. */
function redirectIn(error: unknown): { isMoved?: boolean; region?: string } {
  const reply = redirect.safeParse(error).data;
  if (!reply) return {};
  const { statusCode, headers } = reply.$response;
  return { isMoved: statusCode !== 400, region: headers["x-amz-bucket-region"] ?? reply.Region };
}

/** An ETag is no hash of the content, but it does change with it. Some servers leave its quotes off in listings. */
function versionOf(etag: string | undefined): string {
  if (!etag) throw new Error("the reply has no ETag");
  return etag.replaceAll('"', "");
}
