import { findAll, lookUp } from "../../functions/verify/look-up.ts";
import { type ImageQuery, type ImageResult, imageQueryId } from "../../rules/upload/images.ts";
import { Verification, type VerificationResult } from "../../rules/upload/verification.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { InputFile } from "../files/read.ts";
import { signatureReader } from "../files/signatures.ts";
import { namedRegistries } from "../images/registries.ts";
import { type TrustOptions, trustOf } from "./trust-options.ts";

/** Verifies files as a source would that had these options for its settings. */
export async function createVerifier(
  options: TrustOptions,
  now: number,
): Promise<(file: InputFile) => Promise<VerificationResult>> {
  const registries = namedRegistries(options.registry);
  const trust = await trustOf(options, [...registries.keys()]);
  const readSignatures = signatureReader();
  const results = new Map<string, Promise<ImageResult>>();
  const find = (query: ImageQuery) => {
    const result = results.get(imageQueryId(query)) ?? lookUp(query, registries);
    results.set(imageQueryId(query), result);
    return result;
  };

  return async ({ path, bytes }) => {
    const isSigned = trust.fileSigners.length > 0;
    if (isSigned && path === "-")
      throw new HallpassError("usage", "--key and --identity need a file, beside which FILE.sigstore.json is found.");
    const verification = Verification.of({ bytes, signatures: isSigned ? await readSignatures(path) : [] }, trust, now);
    return verification.conclude(await findAll(verification.queries, find));
  };
}
