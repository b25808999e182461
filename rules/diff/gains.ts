import { printable } from "../text/printable.ts";
import { containerGains } from "./containers.ts";
import { limitGains } from "./exemptions.ts";
import { type Gain, isToldBy, type Versions } from "./gain.ts";
import { freeFieldGains, pinnedVersionGains } from "./pins.ts";
import { fsGroupGains, hostNamespaceGains } from "./security.ts";
import { termGains } from "./terms.ts";
import { volumeGains } from "./volumes.ts";

export interface Gains {
  /** In what the file lists. */
  listed: Gain[];
  /** In the pods that it pins, apart from what `listed` says already. */
  pinned: Gain[];
  /** How many of those pods are new. */
  newVersions: number;
}

/**
 * A pod must keep to an allowlist's terms, its `matchingCriteria` and its pins, so each of those is compared by itself.
 * With no gain in any, `previous` admits every pod that `next` does, under every profile.
 */
export function gainsOf(versions: Versions): Gains {
  const found = criteriaGains(versions);
  const listed = [...found, ...exemptionGains(found, versions)];
  const pods = pinnedVersionGains(versions);
  const pinned = pods.flat();
  versions.budget.spend((pinned.length * listed.length) >> 3);
  return {
    listed,
    pinned: pinned.filter((gain) => !listed.some((it) => isToldBy(gain, it))),
    newVersions: pods.length,
  };
}

function criteriaGains(versions: Versions): Gain[] {
  return [termGains, hostNamespaceGains, fsGroupGains, containerGains, volumeGains, limitGains, freeFieldGains].flatMap(
    (find) => find(versions),
  );
}

/**
 * A new exemption lets a pod use what `matchingCriteria` listed in vain. One that nothing rests on counts as well, since
 * it may mean something on GKE or in a later release.
 */
function exemptionGains(found: readonly Gain[], versions: Versions): Gain[] {
  const { next, previous } = versions;
  const added = [...next.exemptions].filter((exemption) => !previous?.exemptions.has(exemption));
  const all = added.length > 0 && previous ? criteriaGains({ ...versions, previous: undefined }) : found;
  return added.flatMap((exemption): Gain[] => {
    versions.budget.spend(1 + (all.length >> 3));
    const [restsOnIt, name] = [(it: Gain) => it.exemption === exemption, printable(exemption)];
    if (found.some(restsOnIt)) return [];
    const freed = all.filter(restsOnIt).map((gain) => ({ ...gain, since: `the exemption ${name} is new` }));
    return freed.length > 0 ? freed : [{ gravity: "other", may: `use the exemption ${name}` }];
  });
}
