import type { Entry, VerifiedImage } from "../../schemas/records/catalog.ts";
import { imageDigest, imageTag, type Revocation } from "../../schemas/records/revocation.ts";
import { toTheSecond } from "../../schemas/time.ts";
import type { Invalidation, Invalidations } from "../allowlist/compiled.ts";
import { versionsIn } from "../catalog/candidates.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import type { TagLink } from "./tag-links.ts";

export function isImage({ target }: Pick<Revocation, "target">): boolean {
  return imageDigest.test(target);
}

export function revokesImage(revocation: Revocation): boolean {
  return !revocation.lifted && isImage(revocation);
}

/** `images` tells which indexes hold which manifests, and `links` adds to the tags that the revocations name. */
export function invalidationsOf(
  revocations: readonly Revocation[],
  images: readonly VerifiedImage[],
  links: readonly TagLink[] = [],
): Invalidations {
  const invalidations = { allowlists: new Map<string, Invalidation>(), images: new Map<string, Invalidation>() };
  for (const revocation of revocations) {
    if (revocation.lifted) continue;
    // It holds at once, whatever a cluster's clock says.
    const invalidation = {
      from: 0,
      why: `was revoked at ${toTheSecond(revocation.at)} (${printable(revocation.reason)})`,
    };
    if (!isImage(revocation)) invalidations.allowlists.set(revocation.target, invalidation);
    else for (const digest of digestsOf(revocation, images)) invalidations.images.set(digest, invalidation);
  }
  const signed = revocations
    .filter(revokesImage)
    .flatMap((it) => tagsOf(it).map((tag) => ({ tag, digest: it.target })));
  for (const { tag, digest } of [...links, ...signed]) {
    const revoked = invalidations.images.get(digest);
    if (revoked)
      invalidations.images.set(tag, { ...revoked, why: `is known to lead to ${digest}, which ${revoked.why}` });
  }
  return invalidations;
}

export function digestsOf({ target, related }: Revocation, images: readonly VerifiedImage[]): string[] {
  return unique([target, ...related.filter((it) => imageDigest.test(it)), ...relatedDigests(target, images)]);
}

export function tagsOf({ related }: Pick<Revocation, "related">): string[] {
  return related.filter((it) => imageTag.test(it));
}

/** An index runs as one of its manifests, so revoking either must refuse the other. */
function relatedDigests(digest: string, images: readonly VerifiedImage[]): string[] {
  return unique(
    images.flatMap((it) => (it.digest === digest ? it.children : it.children.includes(digest) ? it.digest : [])),
  );
}

export function verifiedImagesIn(entries: readonly (Entry | undefined)[]): VerifiedImage[] {
  return entries.flatMap((entry) => versionsIn(entry ?? {}).flatMap(({ images }) => images));
}
