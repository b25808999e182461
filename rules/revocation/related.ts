import type { Entry, VerifiedImage } from "../../schemas/catalog.ts";
import type { StoredCensus } from "../../schemas/census.ts";
import type { ClusterFindings } from "../../schemas/findings.ts";
import { mostLearnedTags, type Revocation } from "../../schemas/revocation.ts";
import { compileEntry } from "../sync/content.ts";
import { unique } from "../text/order.ts";
import { canonicalDigest } from "../workload/image.ts";
import { linksInAllowlist, linksInCensus, linksInSightings, type TagLink, tagsLeadingTo } from "./tag-links.ts";
import { digestsOf, revokesImage, tagsOf, verifiedImagesIn } from "./withdrawals.ts";

const mostRelatedDigests = 1000;

interface FleetEvidence {
  entries: readonly Entry[];
  censuses: readonly StoredCensus[];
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
  const { entries, censuses, findings, now } = evidence;
  const images = verifiedImagesIn(entries);
  const digests = new Set(revocations.flatMap((it) => digestsOf(it, images)));
  const allowlists = entries.filter((it) => mentions(it, digests)).flatMap((it) => compileEntry(it).allowlists);
  const links = [
    ...allowlists.flatMap(linksInAllowlist),
    ...censuses.flatMap((it) => linksInCensus(it, now)),
    ...findings.flatMap(({ tags }) => linksInSightings(tags, now)),
  ];
  return { images, links: links.filter(({ digest }) => digests.has(digest)) };
}

/** The revocation with the names that it lacks, if there are any. It loses none that it has. */
export function extended(revocation: Revocation, { images, links }: ImageNames): Revocation | undefined {
  if (!revokesImage(revocation)) return undefined;
  const digests = digestsOf(revocation, images);
  const tags = unique([...tagsOf(revocation), ...tagsLeadingTo(new Set(digests), links)]);
  const related = unique([
    ...revocation.related,
    ...digests.slice(1, 1 + mostRelatedDigests),
    ...tags.slice(0, mostLearnedTags),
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
