import type { ImageRule, Terms } from "../allowlist/compiled.ts";
import { type ImageReference, pulledTag } from "../images/reference.ts";

export function admitsOnlyDigests({ strict, digestsOnly = false }: Terms): boolean {
  return strict || digestsOnly;
}

export function imageMatches(image: ImageReference, rule: ImageRule, onlyDigests: boolean): boolean {
  if (image.digest !== undefined && rule.digests.has(image.digest)) return true;
  if (rule.literal?.digest !== undefined) {
    return rule.literal.digest === image.digest && rule.literal.canonical === image.canonical;
  }
  return !onlyDigests && nameMatches(image, pulledTag(image), rule);
}

/** Whether only the digest, or the want of one, keeps an image from matching. */
export function needsListedDigest(image: ImageReference, rule: ImageRule): boolean {
  return rule.literal?.digest === undefined && nameMatches(image, image.tag ?? "latest", rule);
}

function nameMatches(image: ImageReference, tag: string | undefined, { literal, pattern }: ImageRule): boolean {
  if (literal) return literal.canonical === image.canonical && (literal.tag === undefined || literal.tag === tag);
  if (!pattern) return false;
  return pattern.test(image.repository) || (tag !== undefined && pattern.test(`${image.repository}:${tag}`));
}
