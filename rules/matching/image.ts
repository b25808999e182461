import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { ContainerRule, ImageRule, Terms } from "../allowlist/compiled.ts";
import { type ImageReference, parseImage, pulledTag } from "../images/reference.ts";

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

/** By name or by digest, whatever the allowlist's terms. */
export function hasImage(container: Container, rule: ContainerRule): boolean {
  return imageMatches(parseImage(container.image), rule.image, false);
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
