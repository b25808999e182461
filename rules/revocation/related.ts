import type { Entry, VerifiedImage } from "../../schemas/records/catalog.ts";
import type { ClusterFindings } from "../../schemas/records/findings.ts";
import { maxLearnedTags, type Revocation } from "../../schemas/records/revocation.ts";
import type { StoredWorkloadSummary } from "../../schemas/records/workload-summary.ts";
import { eachVersionOf } from "../catalog/candidates.ts";
import { canonicalDigest } from "../images/reference.ts";
import { compileEntry } from "../sync/content.ts";
import { unique } from "../text/order.ts";
import { digestsOf, revokesImage, tagsOf, verifiedImagesIn } from "./invalidations.ts";
import {
  linksInAllowlist,
  linksInObservedTags,
  linksInWorkloadSummary,
  type TagLink,
  tagsLeadingTo,
} from "./tag-links.ts";

const maxRelatedDigests = 1000;

interface FleetEvidence {
  entries: readonly Entry[];
  workloadSummaries: readonly StoredWorkloadSummary[];
  findings: readonly ClusterFindings[];
  now: number;
}

/** What the pipeline knows of images' other names. */
export interface ImageNames {
  images: VerifiedImage[];
  links: TagLink[];
}

/** It is complete only for these revocations, since compiling a whole catalog takes seconds. */
export function imageNamesFor(revocations: readonly Revocation[], evidence: FleetEvidence): ImageNames {
  const { entries, workloadSummaries, findings, now } = evidence;
  const images = verifiedImagesIn(entries);
  const digests = new Set(revocations.flatMap((it) => digestsOf(it, images)));
  const allowlists = entries
    .flatMap(eachVersionOf)
    .filter((it) => mentions(it, digests))
    .flatMap((it) => compileEntry(it).allowlists);
  const links = [
    ...allowlists.flatMap(linksInAllowlist),
    ...workloadSummaries.flatMap((it) => linksInWorkloadSummary(it, now)),
    ...findings.flatMap(({ tags }) => linksInObservedTags(tags, now)),
  ];
  return { images, links: links.filter(({ digest }) => digests.has(digest)) };
}

/** The revocation with the names that it lacks, if there are any. It loses none that it has. */
export function withAliases(revocation: Revocation, { images, links }: ImageNames): Revocation | undefined {
  if (!revokesImage(revocation)) return undefined;
  const digests = digestsOf(revocation, images);
  const tags = unique([...tagsOf(revocation), ...tagsLeadingTo(new Set(digests), links)]);
  const related = unique([
    ...revocation.related,
    ...digests.slice(1, 1 + maxRelatedDigests),
    ...tags.slice(0, maxLearnedTags),
  ]);
  return related.length > revocation.related.length ? { ...revocation, related } : undefined;
}

function mentions({ content }: Entry, digests: ReadonlySet<string>): boolean {
  return (content?.documents ?? []).some(({ body }) =>
    JSON.stringify(body ?? null)
      .match(/[0-9a-f]{64,}/gi)
      ?.some((hex) => digests.has(canonicalDigest(hex))),
  );
}
