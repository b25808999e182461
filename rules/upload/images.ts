import { imageSourcePrefix } from "../../schemas/kubernetes/markers.ts";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import type { EntryDigests, ListedDigest } from "../allowlist/listed-digests.ts";
import type { SignatureFailure } from "../approvals/image.ts";
import { signerOf } from "../approvals/signers.ts";
import { FieldErrors } from "../documents/problems.ts";
import type { Repository } from "../images/repository.ts";
import { printable } from "../text/printable.ts";
import { type ImageRule, imageRuleFor, type Trust } from "./trust.ts";

/** What to ask a registry. */
export interface ImageQuery extends ImageRule {
  repository: Repository;
  digest: string;
}

export type ImageResult =
  | { is: "verified"; image: VerifiedImage }
  | { is: "missing" }
  | SignatureFailure
  /** `unchecked`: the registry would not say. `damaged`: what it sent cannot be the image. */
  | { is: "unchecked" | "damaged"; why: string };

export function imageQueryId({ repository, digest }: Pick<ImageQuery, "repository" | "digest">): string {
  return `${repository.name}@${digest}`;
}

/** Whether an earlier result answers a query under today's signers. */
export function answersQuery(image: VerifiedImage, { repository, digest, signers }: ImageQuery): boolean {
  const { signedBy = "", certificate } = image;
  const isSigned = signers.length === 0 || signerOf({ signedBy, certificate }, signers) !== undefined;
  return image.repository === repository.name && image.digest === digest && isSigned;
}

/** The query for a digest, or why there is none. No registry is asked that is not configured. */
export function imageQueryFor(
  { repository, digest }: ListedDigest,
  container: string,
  trust: Trust,
): ImageQuery | FieldErrorDetail {
  if (!/^sha256:[0-9a-f]{64}$/.test(digest)) {
    return { message: "it is not a SHA-256 digest", remedy: "Write sha256: and 64 lower-case hex digits." };
  }
  if (!repository) {
    const annotation = imageSourcePrefix + printable(container);
    return { message: "its entry names no single repository", remedy: `Name one in the annotation "${annotation}".` };
  }
  if (!trust.registries.includes(repository.host)) {
    return {
      message: `the registry ${printable(repository.host)} is not among those to ask`,
      remedy: "Add it to registries in the configuration, or to verify with --registry.",
    };
  }
  const rule = imageRuleFor(repository, trust);
  if (rule.signers.length === 0 && trust.admitImagesBy === "signature") {
    return {
      message: `no key is configured for ${repository.name}`,
      remedy: "Add a key or an identity to its registry's signedBy.",
    };
  }
  return { repository, digest, ...rule };
}

/** Judges an allowlist's images by what was found. A query with no result is passed over. */
export function checkImages(entries: EntryDigests[], trust: Trust, results: Map<string, ImageResult>): FieldErrors {
  const errors = new FieldErrors();
  const mustCheck = trust.admitImagesBy !== "name" || trust.uncheckedDigests === "refuse";

  for (const { rule, path, digests } of entries) {
    const container = rule.entry.name;
    if (digests.length === 0 && trust.admitImagesBy !== "name") {
      const message = `no digest is listed for ${printable(container)}, and only a verified digest admits an image here`;
      errors.at(...path).refuse(message, "Add it to containerImageDigests, as generate --strict does.");
    }
    for (const listed of digests) {
      const [query, at] = [imageQueryFor(listed, container, trust), errors.at(...listed.path)];
      const unchecked = ({ message, remedy }: FieldErrorDetail, isRequired: boolean) =>
        at[isRequired ? "refuse" : "warn"](`the digest was not checked: ${message}`, remedy);
      if ("remedy" in query) {
        unchecked(query, mustCheck);
        continue;
      }
      const result = results.get(imageQueryId(query));
      if (result?.is === "unchecked") {
        const remedy = "Check the repository's name, and the credentials for its registry.";
        unchecked({ message: printable(result.why, 400), remedy }, mustCheck || query.signers.length > 0);
      } else if (result && result.is !== "verified") refuseImage(result, imageQueryId(query), at);
    }
  }
  return errors;
}

function refuseImage(result: Exclude<ImageResult, { is: "verified" }>, image: string, errors: FieldErrors): undefined {
  const remedy = "Have it signed with cosign sign, and upload the file again.";
  switch (result.is) {
    case "missing":
      return errors.refuse(`${image} is not in its registry`, "Correct the digest, or push the image first.");
    case "unsigned":
      return errors.refuse(`${image} has no signature`, remedy);
    case "wrong-key":
      return errors.refuse(`${image} is signed, but by none of the required keys`, "Check the keys, or the image.");
    case "keyless":
      return errors.refuse(`${image} is refused, since ${result.message}`, result.remedy);
    case "other-image":
      return errors.refuse(`the signature beside ${image} is for another image`, remedy);
    case "attestation":
      return errors.refuse(`${image} has an attestation, which is not a signature`, remedy);
    default:
      return errors.refuse(`${image} cannot be verified: ${printable(result.why, 400)}`, "Check the registry.");
  }
}
