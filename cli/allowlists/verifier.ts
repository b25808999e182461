import { existsSync } from "node:fs";
import { findAll, lookUp } from "../../functions/verify/look-up.ts";
import { signatureFileOf } from "../../rules/documents/file-names.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";
import { type ImageQuery, type ImageResult, imageQueryId } from "../../rules/upload/images.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import { Verification, type VerificationResult } from "../../rules/upload/verification.ts";
import { documentKinds } from "../../schemas/documents/document-kinds.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { limits, MiB } from "../../schemas/limits.ts";
import { type InputFile, readUpTo, shownPath } from "../files/read.ts";
import { namedRegistries } from "../images/registries.ts";

export interface TrustOptions {
  key?: string[];
  registry?: string[];
  imageKey?: string[];
  requireDigests?: boolean;
}

/** Verifies files as a source would that had these options for its settings. */
export async function createVerifier(
  options: TrustOptions,
  now: number,
): Promise<(file: InputFile) => Promise<VerificationResult>> {
  if (options.imageKey && !options.registry) {
    throw new HallpassError("usage", "--image-key needs --registry, which names the registries that may be asked.");
  }
  const registries = namedRegistries(options.registry);
  const trust = await trustOf(options, [...registries.keys()]);
  const results = new Map<string, Promise<ImageResult>>();
  const find = (query: ImageQuery) => {
    const result = results.get(imageQueryId(query)) ?? lookUp(query, registries);
    results.set(imageQueryId(query), result);
    return result;
  };

  return async ({ path, bytes }) => {
    const signature = options.key && (await signatureOf(path));
    const verification = Verification.of({ bytes, signature }, trust, now);
    return verification.conclude(await findAll(verification.queries, find));
  };
}

async function trustOf({ key = [], imageKey, requireDigests }: TrustOptions, registries: string[]): Promise<Trust> {
  const read = (files: string[]) =>
    Promise.all(files.map(async (file) => cosignKeyFrom(await readUpTo(file, MiB), shownPath(file))));
  return {
    kinds: documentKinds,
    // An image that is admitted by name could be any image, signed or not.
    admitImagesBy: imageKey ? "signature" : requireDigests ? "digest" : "name",
    uncheckedDigests: "warn",
    fileKeys: await read(key),
    registries,
    imageKeys: new Map(imageKey ? [["*", await read(imageKey)]] : []),
  };
}

async function signatureOf(path: string): Promise<Uint8Array | undefined> {
  if (path === "-") throw new HallpassError("usage", "--key needs a file, beside which it finds FILE.sigstore.json.");
  const file = signatureFileOf(path);
  return existsSync(file) ? readUpTo(file, limits.signatureFileBytes) : undefined;
}
