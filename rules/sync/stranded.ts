import { admittedBy, type Dependent, fittingAt, usableBy } from "../admission/running-pods.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { append } from "../collections/lists.ts";
import { fingerprintOf } from "../owners/families.ts";
import { workloadId } from "../workload/lineage.ts";
import type { Workload } from "../workload/workload.ts";
import type { InForce } from "./in-force.ts";

/** A workload that only an allowlist which is going would admit. */
export interface Stranded {
  dependent: Dependent;
  allowlist: Allowlist;
}

/**
 * What would be refused under `after`, by the key of what it could be admitted with. Each that fits is named, since any
 * of them may be revoked next. `leaving` are marked as held, so that they can stand beside their namesakes.
 */
export function strandedBy<Key>(
  leaving: ReadonlyMap<Key, Allowlist[]>,
  after: InForce,
  dependents: readonly Dependent[],
  now: number,
): Map<Key, Stranded[]> {
  const keys = new Map([...leaving].flatMap(([key, allowlists]) => allowlists.map((it) => [it, key] as const)));
  const found = new Map<Key, Stranded[]>();
  if (keys.size === 0 || dependents.length === 0) return found;

  // Most changes touch no workload, and a small index shows that soonest.
  const few = after.indexOf([...keys.keys(), ...after.current.filter(({ terms }) => terms.sidecar)]);
  const refused = distinct(dependents).filter(
    (it) => fittingAt(it, few, now).some((fit) => keys.has(fit)) && admittedBy(it, after.index, now).length === 0,
  );
  if (refused.length === 0) return found;

  const all = after.indexOf([...after.current, ...keys.keys()]);
  for (const dependent of refused) {
    for (const allowlist of usableBy(dependent, all, now)) {
      const key = keys.get(allowlist);
      if (key !== undefined) append(found, key, { dependent, allowlist });
    }
  }
  return found;
}

const fingerprints = new WeakMap<Workload, string>();

/** One pod stands for all its siblings that are like it. */
function distinct(dependents: readonly Dependent[]): Dependent[] {
  function keyOf({ workload, partOf }: Dependent): string {
    const fingerprint = fingerprints.get(workload) ?? fingerprintOf(workload);
    fingerprints.set(workload, fingerprint);
    return `${workloadId(partOf)} ${workload.kind} ${fingerprint}`;
  }
  return [...new Map(dependents.map((it) => [keyOf(it), it])).values()];
}
