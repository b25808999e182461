import type { SourceConfig } from "../../schemas/config/source-config.ts";
import type { Content } from "../../schemas/records/catalog.ts";
import type { SignedBy, SignerIds } from "../../schemas/records/signatures.ts";
import { hasLostSigner, type Quorum } from "../approvals/quorum.ts";
import { covers, type TrustedSigner } from "../approvals/signers.ts";
import { sha256 } from "../catalog/keys.ts";
import type { Repository } from "../images/repository.ts";
import { compareText, unique } from "../text/order.ts";

/** One of `signers` must have signed each digest. */
export interface ImageRule {
  signers: readonly TrustedSigner[];
  /** Where the signatures are, if not beside the image. */
  signatureRepositories: readonly Repository[];
}

/** All that decides whether a source's file is accepted. */
export interface Trust extends Quorum, Pick<SourceConfig, "kinds" | "admitImagesBy" | "uncheckedDigests"> {
  /** The hosts that may be asked. */
  registries: readonly string[];
  /** By `HOST/PATH`, or by a beginning of that and `*`. */
  imageRules: ReadonlyMap<string, ImageRule>;
}

const idsOf = (signers: readonly TrustedSigner[]) => signers.map(({ id }) => id);
const sorted = (items: readonly string[]) => unique(items).sort(compareText);

/** Changes whenever a file might get another verdict. A setting at its default adds nothing, so an upgrade changes none. */
export function trustHash(trust: Trust): string {
  const { kinds, admitImagesBy, uncheckedDigests, fileSigners, approvals, registries, imageRules } = trust;
  const images = [...imageRules].map(([repository, { signers, signatureRepositories }]) =>
    [repository, sorted(idsOf(signers)), ...sorted(signatureRepositories.map(({ name }) => name))].join(" "),
  );
  // Their order says which of two patterns a signature counts for.
  const names = fileSigners.filter(({ id, name }) => name !== id).map(({ id, name }) => [id, name]);
  const more = [...names, approvals > 1 && approvals, rootOf(trust)?.hash].filter(Boolean);
  const settings = [sorted(kinds), admitImagesBy, uncheckedDigests, sorted(idsOf(fileSigners)), sorted(registries)];
  return sha256(JSON.stringify([...settings, sorted(images), ...more])).slice(0, 32);
}

function rootOf({ fileSigners, imageRules }: Trust): TrustedSigner["root"] {
  return [...fileSigners, ...[...imageRules.values()].flatMap(({ signers }) => signers)].find((it) => it.root)?.root;
}

export function imageRuleFor({ name }: Repository, { imageRules }: Trust): ImageRule {
  return longestMatch(name, imageRules) ?? { signers: [], signatureRepositories: [] };
}

function longestMatch<T>(repository: string, byPattern: ReadonlyMap<string, T>): T | undefined {
  const folders = repository.split("/").map((_, depth, parts) => [...parts.slice(0, depth), "*"].join("/"));
  return [repository, ...folders.reverse()].map((key) => byPattern.get(key)).find(Boolean);
}

/** What a cluster needs to tell a withdrawn signer from any other change of trust. */
export function signersOf(trust: Trust): SignerIds {
  return {
    files: idsOf(trust.fileSigners),
    images: Object.fromEntries([...trust.imageRules].map(([name, { signers }]) => [name, idsOf(signers)])),
    authorities: rootOf(trust)?.authorities.map(({ id }) => id),
    approvals: trust.approvals > 1 ? trust.approvals : undefined,
  };
}

/** Whether a version, and each of its images, still has the signers that it needs. */
export function keepsSigners(content: Content, { files, images, authorities, approvals = 1 }: SignerIds): boolean {
  const isAmong = (ids: string[] = [], signed: SignedBy) =>
    ids.some((id) => covers(id, signed)) &&
    (!signed.certificate || authorities?.includes(signed.certificate.authority) === true);
  const byRepository = new Map(Object.entries(images));
  return (
    !hasLostSigner(content, (signed) => isAmong(files, signed), approvals) &&
    content.images.every(
      ({ repository, signedBy, certificate }) =>
        signedBy === undefined || isAmong(longestMatch(repository, byRepository), { signedBy, certificate }),
    )
  );
}
