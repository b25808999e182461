import type { Entry } from "../../schemas/catalog.ts";
import type { Signed } from "../catalog/envelope.ts";
import { compareText } from "../text/order.ts";
import { allowlistNames } from "./content.ts";

export interface Contender {
  id: string;
  /** The versions that it could install, best first. */
  options: Signed<Entry>[];
  /** The allowlists that it has installed now. */
  holds: ReadonlySet<string>;
  /** Only a deleted synchronizer still wants it. */
  lingers: boolean;
}

export interface Award {
  entry?: Signed<Entry>;
  /** Why its best version was passed over. */
  clash?: { name: string; owner: string };
}

/**
 * Gives each allowlist name to one file. The file that has a name keeps it, unless it only lingers; otherwise the
 * earlier upload gets it. A file that loses a name falls back whole to its next version, which may unseat another.
 */
export function awardNames(contenders: readonly Contender[]): Map<string, Award> {
  const awards = new Map<string, Award>(contenders.map(({ id, options }) => [id, { entry: options[0] }]));
  for (let losers = findLosers(contenders, awards); losers.size > 0; losers = findLosers(contenders, awards)) {
    for (const [{ id, options }, clash] of losers) {
      const award = awards.get(id);
      const next = award?.entry && options[options.indexOf(award.entry) + 1];
      awards.set(id, { entry: next, clash: award?.clash ?? clash });
    }
  }
  return awards;
}

function findLosers(contenders: readonly Contender[], awards: Map<string, Award>): Map<Contender, Award["clash"]> {
  const bids = contenders.flatMap((contender) => {
    const entry = awards.get(contender.id)?.entry?.value;
    const uploaded = entry?.content?.upload.checkedAt ?? "";
    return allowlistNames(entry).map((name) => ({
      name,
      contender,
      uploaded,
      rank: (contender.lingers ? 2 : 0) + (contender.holds.has(name) ? 0 : 1),
    }));
  });
  bids.sort(
    (a, b) => a.rank - b.rank || compareText(a.uploaded, b.uploaded) || compareText(a.contender.id, b.contender.id),
  );

  const owners = new Map<string, Contender>();
  const losers = new Map<Contender, Award["clash"]>();
  for (const { name, contender } of bids) {
    const owner = owners.get(name);
    if (losers.has(contender)) continue;
    if (!owner) owners.set(name, contender);
    // An owner that has lost another name gives this one up too, so the bid is heard again in the next round.
    else if (!losers.has(owner)) losers.set(contender, { name, owner: owner.id });
  }
  return losers;
}
