import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import { homeOf } from "../allowlist/listed-digests.ts";
import { containerNameOf } from "../allowlist/second-entry.ts";
import { repositoryOf } from "../images/repository.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { hasImage } from "../matching/image.ts";
import { splitSidecars } from "../matching/sidecars.ts";
import type { Workload } from "../workload/workload.ts";

/** Whether an entry was written for a container, in this version or another. */
export function isVersionOf(container: Container, rule: ContainerRule, allowlist: Allowlist): boolean {
  if (containerNameOf(rule.entry.name) !== containerNameOf(container.name)) return false;
  const home = homeOf(rule, allowlist);
  return hasImage(container, rule) || (home !== undefined && home.name === repositoryOf(container.image)?.name);
}

/** The containers that a file's sidecar allowlists cover, or would in another version. */
export function ownSidecarsIn(workload: Workload, profile: ProfileName, allowlists: AllowlistIndex): Container[] {
  if (!allowlists.hasSidecars || workload.spec.shareProcessNamespace) return [];
  const covered = splitSidecars(workload, { profile, allowlists }, beforeAnyExpiry).sidecars.map((it) => it.container);
  const isOutgrown = (container: Container, list: EntryList) => {
    const meant = allowlists.all.filter((it) => it[list].some((rule) => isVersionOf(container, rule, it)));
    return meant.length > 0 && meant.every(({ terms }) => terms.sidecar);
  };
  return entryLists.flatMap((list) =>
    (workload.spec[list] ?? []).filter((it) => covered.includes(it) || isOutgrown(it, list)),
  );
}
