import type { Bound, Invalidation } from "../../../rules/allowlist/compiled.ts";
import { withTerms } from "../../../rules/allowlist/lazy.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import {
  type Invalidations,
  invalidationsOf,
  revokesImage,
  verifiedImagesIn,
} from "../../../rules/revocation/invalidations.ts";
import type { TagLink } from "../../../rules/revocation/tag-links.ts";
import { Approval } from "../../../rules/sync/approval.ts";
import { Bindings } from "../../../rules/sync/bindings.ts";
import { policyNames } from "../../../rules/sync/content.ts";
import type { Entry, VerifiedImage } from "../../../schemas/records/catalog.ts";
import type { Hold } from "../../../schemas/records/cluster-state.ts";
import { toTheSecond } from "../../../schemas/time.ts";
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
  const { settings, files, ignored } = catalog;
  const approval = settings && new Approval(settings.value);
  const bindings = new Bindings(settings?.value.bindings ?? [], settings?.value.sources ?? []);
  const { allowlists: revoked, images } = invalidationsIn(catalog);
  const rejected = [...ignored];
  const failed = new Map<string, string>();
  const forNodes: Installed["forNodes"] = { keyList: catalog.keyList?.bytes, files: [] };
  const allowlists = [...files.values()].flatMap(({ entry, notes }) => {
    for (const name of notes.failedNames) failed.set(name, notes.path);
    if (!entry?.value.content) return [];
    const compiled = approval?.allows(entry.value) ? compileOnce(entry) : undefined;
    if (!compiled || compiled.error) rejected.push(secretNames.file(notes));
    else if (policyNames(entry.value).length > 0) forNodes.files.push({ entry, bounds: bindings.on(entry.value) });
    return (compiled?.allowlists ?? []).map((allowlist) => {
      const [bound, invalidation] = [
        bindings.apply(allowlist, entry.value),
        revoked.get(allowlist.name) ?? endOf(notes.hold),
      ];
      return invalidation ? withTerms(bound, { invalidation }) : bound;
    });
  });
  return { allowlists: new AllowlistIndex(allowlists, images), failed, revoked, rejected, forNodes };
}

export function invalidationsIn({ revocations, learned, files }: StoredCatalog): Invalidations {
  const all = [...revocations.values()].map(({ value }) => value);
  if (!all.some(revokesImage)) return invalidationsOf(all, []);
  const links = [...learned].flatMap(([digest, { tags }]) => tags.map((tag) => ({ tag, digest })));
  return invalidationsOf(all, imagesIn(files), [...linksIn(files), ...links]);
}

export function linksIn(files: StoredCatalog["files"]): TagLink[] {
  return [...files.values()].flatMap(({ entry }) => (entry ? linksInEntry(entry) : []));
}

export function imagesIn(files: StoredCatalog["files"]): VerifiedImage[] {
  return verifiedImagesIn([...files.values()].map(({ entry }) => entry?.value));
}

/** A hold ends on time even if sync is down. */
function endOf(hold: Hold | undefined): Invalidation | undefined {
  return hold && { from: hold.until, why: `has lost its file, and is kept only until ${toTheSecond(hold.until)}` };
}
