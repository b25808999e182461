import type { Withdrawal } from "../../../rules/allowlist/compiled.ts";
import { withTerms } from "../../../rules/allowlist/dormant.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { isImage, verifiedImagesIn, type Withdrawals, withdrawalsOf } from "../../../rules/revocation/withdrawals.ts";
import { Approval } from "../../../rules/sync/approval.ts";
import { Bindings } from "../../../rules/sync/bindings.ts";
import type { VerifiedImage } from "../../../schemas/catalog.ts";
import type { Hold } from "../../../schemas/cluster-state.ts";
import { toTheSecond } from "../../../schemas/time.ts";
import { compileOnce } from "./compile-cache.ts";
import { secretNames } from "./secrets.ts";
import type { StoredCatalog } from "./stored-catalog.ts";

/** What a replica decides from. */
export interface Installed {
  allowlists: AllowlistIndex;
  /** For an allowlist that failed to install, its file's path. */
  failed: ReadonlyMap<string, string>;
  /** By the allowlist's name, whether or not it is installed. */
  revoked: ReadonlyMap<string, Withdrawal>;
  /** Secrets whose content is not obeyed. */
  rejected: string[];
}

export function installedFrom(catalog: StoredCatalog): Installed {
  const { settings, files, ignored } = catalog;
  const approval = settings && new Approval(settings.value);
  const bindings = new Bindings(settings?.value.bindings ?? [], settings?.value.sources ?? []);
  const { allowlists: revoked, images } = withdrawalsIn(catalog);
  const rejected = [...ignored];
  const failed = new Map<string, string>();
  const allowlists = [...files.values()].flatMap(({ entry, notes }) => {
    for (const name of notes.failedNames) failed.set(name, notes.path);
    if (!entry?.value.content) return [];
    const compiled = approval?.allows(entry.value) ? compileOnce(entry) : undefined;
    if (!compiled || compiled.error) rejected.push(secretNames.file(notes));
    return (compiled?.allowlists ?? []).map((allowlist) => {
      const [bound, withdrawal] = [
        bindings.apply(allowlist, entry.value),
        revoked.get(allowlist.name) ?? endOf(notes.hold),
      ];
      return withdrawal ? withTerms(bound, { withdrawal }) : bound;
    });
  });
  return { allowlists: new AllowlistIndex(allowlists, images), failed, revoked, rejected };
}

export function withdrawalsIn({ revocations, files }: StoredCatalog): Withdrawals {
  const all = [...revocations.values()].map(({ value }) => value);
  return withdrawalsOf(all, all.some(isImage) ? imagesIn(files) : []);
}

export function imagesIn(files: StoredCatalog["files"]): VerifiedImage[] {
  return verifiedImagesIn([...files.values()].map(({ entry }) => entry?.value));
}

/** A hold ends on time even if sync is down. */
function endOf(hold: Hold | undefined): Withdrawal | undefined {
  return hold && { from: hold.until, why: `has lost its file, and is kept only until ${toTheSecond(hold.until)}` };
}
