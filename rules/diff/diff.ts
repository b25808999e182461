import { canonicalJson } from "../../schemas/canonical-json.ts";
import { type Change, changes } from "../../schemas/records/changes.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { Budget, withinBudget } from "../patterns/budget.ts";
import { pluralize } from "../text/printable.ts";
import { type Gain, isToldBy, isWider } from "./gain.ts";
import { gainsOf } from "./gains.ts";
import { describeGains, describeLosses, type Reason } from "./reasons.ts";

export interface Diff {
  change: Change;
  reasons: Reason[];
}

/** The gravest first. */
export function bySeverity(a: Pick<Diff, "change">, b: Pick<Diff, "change">): number {
  return changes.indexOf(b.change) - changes.indexOf(a.change);
}

const cannotTell: Reason = {
  text: "It is too large or too intricate to compare, and so counts as wider. Read the file.",
};

/** How `next` differs from `previous` in what it admits. Where that cannot be told, it is wider. */
export function diffAllowlists(previous: Allowlist, next: Allowlist, budget = new Budget()): Diff {
  if (canonicalJson(previous.document) === canonicalJson(next.document)) return { change: "none", reasons: [] };
  return withinBudget(() => compare(previous, next, budget)) ?? { change: "wider", reasons: [cannotTell] };
}

function compare(previous: Allowlist, next: Allowlist, budget: Budget): Diff {
  const [gained, lost] = [gainsOf({ next, previous, budget }), gainsOf({ next: previous, previous: next, budget })];
  const gains = [...gained.listed, ...gained.pinned];
  budget.spend((gained.pinned.length * lost.listed.length) >> 3);
  const rollback = `It no longer admits ${pluralize(lost.newVersions, "version")} that it pinned, so a rollback there is refused.`;
  const reasons = [
    ...describeGains(gains.filter((gain) => !gain.isLess || !lost.listed.some((it) => isToldBy(gain, it)))),
    ...describeLosses(lost.listed.filter(({ isMutual }) => !isMutual)),
    ...(lost.newVersions > 0 ? [{ text: rollback }] : []),
  ];
  if (gains.length > 0) return { change: gains.some(isWider) ? "wider" : "new-version", reasons };
  return { change: reasons.length > 0 ? "narrower" : "none", reasons };
}

/** All that a reviewer should know of a new allowlist. */
export function describeAllowlist(allowlist: Allowlist, budget: Budget): Reason[] {
  return describeSome(allowlist, budget, ({ gravity }) => gravity !== "other" && gravity !== "version");
}

/** What it grants over the node, the gravest first. */
export function describeGrants(allowlist: Allowlist, budget = new Budget()): string[] {
  return describeSome(allowlist, budget, ({ gravity }) => gravity === "node" || gravity === "host").map(
    ({ text }) => text,
  );
}

function describeSome(next: Allowlist, budget: Budget, isWanted: (gain: Gain) => boolean): Reason[] {
  const found = withinBudget(() => gainsOf({ next, previous: undefined, budget }));
  if (!found) return [{ text: "It is too large to describe. Read the file." }];
  // What it pins is news only where that grants something that it does not list.
  const told = new Set([undefined, ...found.listed.map(({ meaning }) => meaning)]);
  return describeGains([...found.listed, ...found.pinned.filter(({ meaning }) => !told.has(meaning))].filter(isWanted));
}
