import type { ClusterSettings } from "../../schemas/records/catalog.ts";
import type { Invalidations } from "../allowlist/compiled.ts";
import type { Signed } from "../catalog/envelope.ts";
import { type HoldInput, planHolds } from "./holds.ts";
import { type ClusterFiles, type Hold, InForce } from "./in-force.ts";
import { objectionsOf } from "./objections.ts";
import { planSync, type SyncInput, type SyncPlan } from "./plan.ts";
import type { StoredFile } from "./versions.ts";

interface ClusterInput
  extends Omit<SyncInput, "settings" | "stored" | "revoked" | "objections">,
    Pick<HoldInput, "released" | "workloads"> {
  /** The newest, which may not be stored yet. */
  settings: Signed<ClusterSettings>;
  stored: ClusterFiles & { files: ReadonlyMap<string, StoredFile>; holds: ReadonlyMap<string, Hold> };
  invalidations: Invalidations;
}

export interface ClusterPlan extends SyncPlan {
  settings: Signed<ClusterSettings>;
  /** By `holdKey`. */
  holds: Map<string, Hold>;
  /** Those of the holds that keep a file whole. */
  wholeHolds: Hold[];
}

/** All that a cluster is to store: its files, and what it holds for the workloads that those leave without a pass. */
export function planCluster(input: ClusterInput): ClusterPlan {
  const { settings, stored, invalidations, compile } = input;
  const revoked = invalidations.allowlists;
  const before = new InForce(stored, compile, invalidations);
  const objections = objectionsOf({ ...input, before, holds: [...stored.holds.values()] });
  const plan = planSync({ ...input, settings: settings.value, stored: stored.files, revoked, objections });
  const after = new InForce({ settings, files: plan.files }, compile, invalidations);
  const holds = planHolds({ ...input, before, after, planned: plan.files, holds: stored.holds, revoked });
  return { ...plan, settings, holds, wholeHolds: [...holds.values()].filter((it) => !after.isSuperseded(it)) };
}
