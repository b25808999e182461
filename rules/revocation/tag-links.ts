import type { ObservedTag } from "../../schemas/records/findings.ts";
import { imageTag } from "../../schemas/records/revocation.ts";
import { departedRetentionMs, type StoredWorkloadSummary } from "../../schemas/records/workload-summary.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { collect } from "../collections/lists.ts";
import { isRemembered } from "../drift/tags.ts";
import { digestRunning, type PodFacts } from "../drift/workload-summary.ts";
import { type ImageReference, parseImage, pulledTag } from "../images/reference.ts";
import { compareText, unique } from "../text/order.ts";
import { fromContainers, type Workload } from "../workload/workload.ts";

/** Evidence that a tag leads to a digest, or did. */
export interface TagLink {
  tag: string;
  digest: string;
}

/** Nothing, for a bare `repo@digest` or a name that no registry would take. */
export function tagOf(image: ImageReference): string | undefined {
  const tag = image.tag ?? pulledTag(image);
  return tag !== undefined && imageTag.test(`${image.canonical}:${tag}`) ? `${image.canonical}:${tag}` : undefined;
}

/** In order, so that a limit always cuts the same ones. */
export function tagsLeadingTo(digests: ReadonlySet<string>, links: readonly TagLink[]): string[] {
  return unique(collect(links, ({ tag, digest }) => (digests.has(digest) ? tag : undefined))).sort(compareText);
}

/** Only for a pod that needs an allowlist of its own, since a tenant chooses what any other names. */
export function linksInPod({ spec }: Workload, facts: PodFacts): TagLink[] {
  return fromContainers(spec, (it) => linksOfImage(it.image, [digestRunning(it, facts) ?? []].flat()));
}

/** An entry with no tag admits every tag, and so says nothing of `latest`. */
export function linksInAllowlist({ initContainers, containers }: Allowlist): TagLink[] {
  return [...initContainers, ...containers].flatMap(({ image: { literal, digests } }) =>
    literal?.tag ? link(literal, literal.digest ? [literal.digest] : [...digests]) : [],
  );
}

/** A node can make up a mirror pod, and a tenant a container that no entry covers, so those are left out. */
export function linksInWorkloadSummary({ workloads, departed }: StoredWorkloadSummary, now: number): TagLink[] {
  return [...workloads, ...departed.filter(({ leftAt }) => now < leftAt + departedRetentionMs)]
    .filter(({ apart, containers }) => apart !== "static" && containers.every(({ pass }) => pass))
    .flatMap(({ containers }) => containers.flatMap(({ image, runsAs }) => linksOfImage(image, runsAs)));
}

export function linksInObservedTags(observedTags: readonly ObservedTag[], now: number): TagLink[] {
  return observedTags
    .filter((it) => isRemembered(it, now))
    .flatMap(({ image, digests }) => linksOfImage(image, digests));
}

/** Beside a digest the tag is not pulled, so what then runs says nothing of it, and may be an earlier image. */
function linksOfImage(reference: string, runsAs: readonly string[]): TagLink[] {
  const image = parseImage(reference);
  return link(image, image.digest ? [image.digest] : runsAs);
}

function link(image: ImageReference, digests: readonly string[]): TagLink[] {
  const tag = tagOf(image);
  return tag ? digests.map((digest) => ({ tag, digest })) : [];
}
