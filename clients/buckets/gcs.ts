import { type FileMetadata, type Bucket as SdkBucket, Storage } from "@google-cloud/storage";
import * as z from "zod";
import { bucketNameOf, locationOf, type StorageLocation } from "../../schemas/config/source-config.ts";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { routeGoogleSdk } from "../proxy/google.ts";
import { readLimited } from "../read-stream.ts";
import type {
  Archive,
  Bucket,
  BucketFile,
  IsEnough,
  PrefixListing,
  ProbeTarget,
  StoredObject,
  WritableBucket,
} from "./bucket.ts";

const requestMs = 30_000;

const listing = z.object({
  kind: z.literal("storage#objects"),
  items: z
    .array(
      z.object({ name: z.string(), generation: z.string(), metadata: z.record(z.string(), z.string()).optional() }),
    )
    .optional(),
  nextPageToken: z.string().optional(),
});

/** Google Cloud Storage. A version is the object's generation, which has 64 bits and so never becomes a number. */
export class GcsBucket implements Bucket, PrefixListing, WritableBucket, Archive, ProbeTarget {
  readonly #bucket: SdkBucket;
  readonly #prefix: string;

  constructor(config: StorageLocation) {
    routeGoogleSdk();
    this.#prefix = locationOf(config).prefix;
    this.#bucket = new Storage({
      apiEndpoint: config.endpoint,
      keyFilename: config.credentials,
      useAuthWithCustomEndpoint: config.credentials !== undefined,
      // Objects need no project, and without one the SDK would go looking for it.
      projectId: "-",
      timeout: requestMs,
      // The work queue does the retrying.
      retryOptions: { autoRetry: false },
    }).bucket(bucketNameOf(config));
  }

  read(path: string, maxBytes: number): Promise<BucketFile | undefined> {
    return this.#unlessAbsent(path, async () => {
      let generation: unknown;
      // The SDK turns a generation that it is given into a number, so we read the newest and see which that was.
      const stream = this.#file(path).createReadStream();
      stream.on("response", ({ headers }) => {
        generation = headers["x-goog-generation"];
      });
      const timer = setTimeout(() => stream.destroy(new Error("it did not answer in time")), requestMs);
      const bytes = await readLimited(stream, maxBytes).finally(() => clearTimeout(timer));
      return { bytes, version: versionOf(generation), versionId: versionOf(generation) };
    });
  }

  async version(path: string): Promise<string | undefined> {
    return (await this.describe(path))?.version;
  }

  async list(isEnough?: IsEnough): Promise<Map<string, string>> {
    return versionsOf(await this.describeAll("", isEnough));
  }

  async startingWith(prefix: string): Promise<Map<string, string>> {
    return versionsOf(await this.describeAll(prefix));
  }

  describe(path: string): Promise<StoredObject | undefined> {
    return this.#unlessAbsent(path, async () => objectOf((await this.#file(path).getMetadata())[0]));
  }

  describeAll(prefix = "", isEnough?: IsEnough): Promise<Map<string, StoredObject>> {
    return this.#attempt("", async () => {
      const objects = new Map<string, StoredObject>();
      let pageToken: string | undefined;
      do {
        const { items = [], nextPageToken } = await this.#page({ pageToken, prefix: this.#prefix + prefix });
        for (const item of items) {
          const path = item.name.slice(this.#prefix.length);
          objects.set(path, objectOf(item));
          if (isEnough?.(path)) return objects;
        }
        pageToken = nextPageToken;
      } while (pageToken);
      return objects;
    });
  }

  write(path: string, text: string, labels: Record<string, string>, over = "0"): Promise<string | undefined> {
    return this.#attempt(path, async () => {
      const file = this.#file(path);
      const metadata = { contentType: "application/yaml", metadata: labels };
      const options = { resumable: false, metadata, preconditionOpts: { ifGenerationMatch: over } };
      return (await unlessOvertaken(file.save(text, options))) ? versionOf(file.metadata.generation) : undefined;
    });
  }

  async pathsBelow(folder: string): Promise<string[]> {
    return [...(await this.describeAll(folder)).keys()];
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    const options = { resumable: false, preconditionOpts: { ifGenerationMatch: "0" } };
    return this.#attempt(path, () => unlessOvertaken(this.#file(path).save(Buffer.from(bytes), options)));
  }

  delete(path: string, version: string): Promise<boolean> {
    const options = { ifGenerationMatch: version, ignoreNotFound: true };
    return this.#attempt(path, () => unlessOvertaken(this.#file(path).delete(options)));
  }

  async remove(path: string): Promise<void> {
    await this.#attempt(path, () => this.#file(path).delete({ ignoreNotFound: true }));
  }

  /** The SDK's own `getFiles` takes a proxy's page of HTML for an empty bucket, and crashes on an empty reply. */
  async #page(query: { prefix?: string; pageToken?: string; maxResults?: number }): Promise<z.infer<typeof listing>> {
    const given = Object.entries({ prefix: this.#prefix, ...query }).filter(([, value]) => value);
    const [reply] = await this.#bucket.request({ uri: "/o", qs: Object.fromEntries(given) });
    const page = listing.safeParse(reply).data;
    if (!page) throw new Error("the reply is not a listing");
    return page;
  }

  #file(path: string) {
    return this.#bucket.file(this.#prefix + path);
  }

  /** A 404 may be for the bucket. A listing that works shows that it was for the object. */
  #unlessAbsent<T>(path: string, request: () => Promise<T>): Promise<T | undefined> {
    return this.#attempt(path, () =>
      request().catch(async (error: unknown) => {
        if (codeOf(error) !== 404) throw error;
        await this.#page({ maxResults: 1 });
        return undefined;
      }),
    );
  }

  async #attempt<T>(path: string, request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (cause) {
      const place = `gs://${this.#bucket.name}/${this.#prefix}${path}`;
      throw new HallpassError("unavailable", `${place}: ${messageOf(cause).slice(0, 500)}`, { cause });
    }
  }
}

async function unlessOvertaken(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (codeOf(error) === 412) return false;
    throw error;
  }
}

function objectOf({ generation, metadata }: FileMetadata): StoredObject {
  return { version: versionOf(generation), labels: metadata ?? {} };
}

function versionsOf(objects: Map<string, StoredObject>): Map<string, string> {
  return new Map([...objects].map(([path, { version }]) => [path, version]));
}

function versionOf(generation: unknown): string {
  if (typeof generation !== "string") throw new Error("the reply has no generation");
  return generation;
}
