import type { Entry } from "../../schemas/records/catalog.ts";
import type { Signed } from "../catalog/envelope.ts";
import { compareText } from "../text/order.ts";
import { allowlistNames } from "./content.ts";

export interface NameClaimant {
  id: string;
  /** The versions that it could install, best first. */
  options: Signed<Entry>[];
  /** The allowlists that it has installed now. */
  holds: ReadonlySet<string>;
  /** Only a deleted synchronizer still wants it. */
  lingers: boolean;
}

export interface NameAssignment {
  entry?: Signed<Entry>;
  /** Why its best version was passed over. */
  clash?: { name: string; owner: string };
}

/**
 * Gives each allowlist name to one file. The file that has a name keeps it, unless it only lingers; otherwise the
 * earlier upload gets it. A file that loses a name falls back whole to its next version, which may unseat another.
 */
export function assignNames(claimants: readonly NameClaimant[]): Map<string, NameAssignment> {
  const assignments = new Map<string, NameAssignment>(claimants.map(({ id, options }) => [id, { entry: options[0] }]));
  for (let losers = findLosers(claimants, assignments); losers.size > 0; losers = findLosers(claimants, assignments)) {
    for (const [{ id, options }, clash] of losers) {
      const assignment = assignments.get(id);
      const next = assignment?.entry && options[options.indexOf(assignment.entry) + 1];
      assignments.set(id, { entry: next, clash: assignment?.clash ?? clash });
    }
  }
  return assignments;
}

function findLosers(
  claimants: readonly NameClaimant[],
  assignments: Map<string, NameAssignment>,
): Map<NameClaimant, NameAssignment["clash"]> {
  const bids = claimants.flatMap((claimant) => {
    const entry = assignments.get(claimant.id)?.entry?.value;
    const uploaded = entry?.content?.upload.checkedAt ?? "";
    return allowlistNames(entry).map((name) => ({
      name,
      claimant,
      uploaded,
      rank: (claimant.lingers ? 2 : 0) + (claimant.holds.has(name) ? 0 : 1),
    }));
  });
  bids.sort(
    (a, b) => a.rank - b.rank || compareText(a.uploaded, b.uploaded) || compareText(a.claimant.id, b.claimant.id),
  );

  const owners = new Map<string, NameClaimant>();
  const losers = new Map<NameClaimant, NameAssignment["clash"]>();
  for (const { name, claimant } of bids) {
    const owner = owners.get(name);
    if (losers.has(claimant)) continue;
    if (!owner) owners.set(name, claimant);
    // An owner that has lost another name gives this one up too, so the bid is heard again in the next round.
    else if (!losers.has(owner)) losers.set(claimant, { name, owner: owner.id });
  }
  return losers;
}
