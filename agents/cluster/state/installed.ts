import type { Bound, Invalidation, Invalidations } from "../../../rules/allowlist/compiled.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import type { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { invalidationsOf, revokesImage, verifiedImagesIn } from "../../../rules/revocation/invalidations.ts";
import type { TagLink } from "../../../rules/revocation/tag-links.ts";
import { policyNames } from "../../../rules/sync/content.ts";
import { boundsOf, InForce } from "../../../rules/sync/in-force.ts";
import type { Entry, VerifiedImage } from "../../../schemas/records/catalog.ts";
import { compileOnce, linksInEntry } from "./compile-cache.ts";
import { secretNames } from "./secrets.ts";
import type { StoredCatalog } from "./stored-catalog.ts";

/** What a replica decides from. */
export interface Installed {
  allowlists: AllowlistIndex;
  /** For an allowlist that failed to install, its file's path. */
  failed: ReadonlyMap<string, string>;
  /** By the allowlist's name, whether or not it is installed. */
  revoked: ReadonlyMap<string, Invalidation>;
  /** Secrets whose content is not obeyed. */
  rejected: string[];
  /** The entries that nodes are given, and the keys by which they verify them. */
  forNodes: { keyList: Uint8Array | undefined; files: { entry: Signed<Entry>; bounds: Bound[] }[] };
}

export function installedFrom(catalog: StoredCatalog): Installed {
  const { files, ignored } = catalog;
  const invalidations = invalidationsIn(catalog);
  const inForce = new InForce(catalog, compileOnce, invalidations);
  const holds = [...catalog.holds.values()].filter((hold) => inForce.honours(hold));
  const held = holds.flatMap((hold) => inForce.heldBy(hold));
  // A node has one version of a file.
  const whole = new Map(holds.flatMap((it) => (inForce.isSuperseded(it) ? [] : [[fileId(it.entry.value), it]])));
  const forNodes = [...inForce.grants.values(), ...whole.values()]
    .filter(({ entry }) => policyNames(entry.value).length > 0)
    .map((grant) => ({ entry: grant.entry, bounds: boundsOf(grant) }));
  const unheeded = [...files].filter(([id, { entry }]) => entry?.value.content && !inForce.grants.has(id));
  return {
    allowlists: held.length > 0 ? inForce.indexOf([...inForce.current, ...held]) : inForce.index,
    failed: new Map([...files.values()].flatMap(({ notes }) => notes.failedNames.map((name) => [name, notes.path]))),
    revoked: invalidations.allowlists,
    rejected: [...ignored, ...unheeded.map(([, { notes }]) => secretNames.file(notes))],
    forNodes: { keyList: catalog.keyList?.bytes, files: forNodes },
  };
}

export function invalidationsIn(catalog: StoredCatalog): Invalidations {
  const all = [...catalog.revocations.values()].map(({ value }) => value);
  if (!all.some(revokesImage)) return invalidationsOf(all, []);
  const links = [...catalog.learned].flatMap(([digest, { tags }]) => tags.map((tag) => ({ tag, digest })));
  return invalidationsOf(all, imagesIn(catalog), [...linksIn(catalog), ...links]);
}

export function linksIn(catalog: StoredCatalog): TagLink[] {
  return entriesIn(catalog).flatMap(linksInEntry);
}

export function imagesIn(catalog: StoredCatalog): VerifiedImage[] {
  return verifiedImagesIn(entriesIn(catalog).map(({ value }) => value));
}

function entriesIn({ files, holds }: StoredCatalog): Signed<Entry>[] {
  return [...files.values(), ...holds.values()].flatMap(({ entry }) => entry ?? []);
}
