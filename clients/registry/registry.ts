import { createHash } from "node:crypto";
import { HallpassError } from "../../schemas/errors.ts";
import { type Descriptor, indexTypes, manifestTypes, type OciManifest, ociManifest } from "../../schemas/images/oci.ts";
import { formatBytes, limits } from "../../schemas/limits.ts";
import { jsonOrNothing } from "../json.ts";
import type { Reply } from "./http.ts";
import { type RegistrySettings, Session } from "./session.ts";

interface Manifest extends OciManifest {
  /** Of the bytes that came. The registry's own claim is never read. */
  digest: string;
}

const maxPages = 10;

/**
 * Reads from one registry. `undefined` means that it has no such thing. Otherwise it throws `unavailable` for an
 * outage, `untrusted` where the registry will not say, and `invalid` for a reply that cannot be right.
 */
export class Registry {
  readonly #host: string;
  readonly #session: Session;

  constructor(settings: RegistrySettings) {
    this.#host = settings.host;
    this.#session = new Session(settings);
  }

  /** `reference` is a tag or a digest. */
  async manifest(repository: string, reference: string): Promise<Manifest | undefined> {
    const reply = await this.#session.get(repository, `manifests/${reference}`, manifestTypes.join(", "));
    if (reply.status === 404) return undefined;
    const body = this.#bodyOf(reply, reference.includes(":") ? reference : undefined);
    return { ...parseManifest(body), digest: digestOf(body) };
  }

  async blob(repository: string, digest: string): Promise<Buffer | undefined> {
    const reply = await this.#session.get(repository, `blobs/${digest}`);
    return reply.status === 404 ? undefined : this.#bodyOf(reply, digest);
  }

  /** A registry without the referrers API keeps them in an index, at a tag named after the digest. */
  async referrers(repository: string, digest: string): Promise<Descriptor[]> {
    const found: Descriptor[] = [];
    let query: string | undefined = "";
    for (let page = 0; page < maxPages && query !== undefined; page++) {
      const reply: Reply = await this.#session.get(repository, `referrers/${digest}${query}`, indexTypes[0]);
      if (page === 0 && [400, 404, 405, 406, 501].includes(reply.status)) {
        return (await this.manifest(repository, digest.replace(":", "-")))?.manifests ?? [];
      }
      for (const descriptor of parseManifest(this.#bodyOf(reply)).manifests) found.push(descriptor);
      query = nextQueryIn(String(reply.headers.link));
    }
    return found;
  }

  #bodyOf({ status, body }: Reply, digest?: string): Buffer {
    if (status !== 200) throw new HallpassError("untrusted", `${this.#host} answered ${status}`);
    if (body.length > limits.registryManifestBytes) {
      throw new HallpassError("invalid", `it is larger than the limit of ${formatBytes(limits.registryManifestBytes)}`);
    }
    if (digest !== undefined && digestOf(body) !== digest) {
      throw new HallpassError("invalid", `what ${this.#host} sent does not hash to ${digest}`);
    }
    return body;
  }
}

function digestOf(bytes: Buffer): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

/** Of a `Link` header. Only the query is followed, so that a registry cannot send us elsewhere. */
export function nextQueryIn(link: string): string | undefined {
  return /<[^<>?]*(\?[^<>]*)>;\s*rel="?next/.exec(link)?.[1];
}

export function parseManifest(bytes: Buffer): OciManifest {
  const manifest = ociManifest.safeParse(jsonOrNothing(bytes.toString())).data;
  if (!manifest) throw new HallpassError("invalid", "it is not an OCI or Docker manifest");
  return manifest;
}
