import { imageSourcePrefix } from "../../schemas/kubernetes/markers.ts";
import type { FieldPath } from "../../schemas/problem.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import { canonicalDigest } from "../images/reference.ts";
import { type Repository, repositoryOf, repositoryOfPattern } from "../images/repository.ts";
import { type Allowlist, type ContainerRule, entryLists } from "./compiled.ts";

/** A digest by which an entry admits an image. */
export interface ListedDigest {
  digest: string;
  /** Where to look for it, if the allowlist says. */
  repository: Repository | undefined;
  path: FieldPath;
}

export interface EntryDigests {
  rule: ContainerRule;
  path: FieldPath;
  digests: ListedDigest[];
}

export function digestsByEntry(allowlist: Allowlist): EntryDigests[] {
  const paths = digestPaths(allowlist);
  return entryLists.flatMap((list) =>
    allowlist[list].map((rule, position) => {
      const { entry, image } = rule;
      const path = ["matchingCriteria", list, position, "image"];
      const repository = homeOf(rule, allowlist);
      const digests = new Set([image.literal?.digest ?? [], ...image.digests].flat());
      const listed = (digest: string) => ({ digest, repository, path: paths.get(`${entry.name}@${digest}`) ?? path });
      return { rule, path, digests: [...digests].map(listed) };
    }),
  );
}

/** The annotation cannot overrule the entry, or it could lead the check away from the vendor's keys. */
export function homeOf({ entry, image }: ContainerRule, { document }: Allowlist): Repository | undefined {
  if (image.literal) return repositoryOf(image.literal.repository);
  const annotated = document.metadata.annotations?.[imageSourcePrefix + entry.name]?.trim();
  return repositoryOfPattern(entry.image ?? "") ?? (annotated ? repositoryOf(annotated) : undefined);
}

function digestPaths({ document }: Allowlist): Map<string, FieldPath> {
  return new Map(
    (document.containerImageDigests ?? []).flatMap(({ containerName, imageDigests }, list) =>
      imageDigests.map((digest, position) => [
        `${containerName}@${canonicalDigest(digest)}`,
        ["containerImageDigests", list, "imageDigests", position],
      ]),
    ),
  );
}

export function isImageOf({ repository, digest }: ListedDigest, image: VerifiedImage): boolean {
  return image.digest === digest && image.repository === repository?.name;
}
