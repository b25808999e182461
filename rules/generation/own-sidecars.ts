import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type EntryList, entryLists } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { splitSidecars } from "../matching/sidecars.ts";
import type { Workload } from "../workload/workload.ts";
import { isVersionOf } from "./resemblance.ts";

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
