import type { Allowlist } from "../allowlist/compiled.ts";
import { append } from "../collections/lists.ts";
import { type Budget, budgetsByFile } from "../patterns/budget.ts";
import { compareText } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { bySeverity, type Diff, describeAllowlist, describeGrants, diffAllowlists } from "./diff.ts";

/** An allowlist among others. Folders for different clusters may each have one of a name. */
export interface Placed {
  allowlist: Allowlist;
  /** As it is shown. */
  file: string;
  /** From the folder that was given, or from its source. */
  path: string;
}

export interface NamedDiff extends Diff {
  name: string;
  file: string;
}

interface Options {
  /** Only some files are given anew, so an old allowlist goes only with a file that is replaced. */
  isPartial?: boolean;
  /** A cluster installs files by their paths, so one that moves is new there. */
  byPath?: boolean;
}

/** A verdict for each allowlist of either set, the gravest first. */
export function diffSets(before: readonly Placed[], after: readonly Placed[], options: Options = {}): NamedDiff[] {
  const [olds, news] = [byName(before), byName(after)];
  const counterparts = new Map(after.map((it) => [it, counterpartsOf(it, olds, news, options)]));
  const replaced = new Set([...counterparts.values()].flat());
  const replacedFiles = new Set([...replaced].map(({ file }) => file));
  const removed = before.filter((it) => !replaced.has(it) && (!options.isPartial || replacedFiles.has(it.file)));
  const predecessors = new Map(removed.map((it) => [containersOf(it), it]));

  const budgetOf = budgetsByFile();
  const diffs = [...counterparts].map(([placed, olds]): NamedDiff => {
    const [{ allowlist, file }, budget] = [placed, budgetOf(placed.file)];
    const [gravest] = olds.map((old) => diffAllowlists(old.allowlist, allowlist, budget)).sort(bySeverity);
    return {
      name: allowlist.name,
      file,
      ...(gravest ?? added(allowlist, predecessors.get(containersOf(placed)), budget)),
    };
  });
  const gone = new Map(removed.map(({ allowlist: { name }, file }) => [`${name} ${file}`, { name, file }]));
  const reasons = [{ text: "It is removed, and admits nothing." }];
  return [...diffs, ...[...gone.values()].map((it): NamedDiff => ({ ...it, change: "narrower", reasons }))].sort(
    (a, b) => bySeverity(a, b) || compareText(a.name, b.name),
  );
}

type ByName = Map<string, Placed[]>;

function byName(all: readonly Placed[]): ByName {
  const groups: ByName = new Map();
  for (const it of all) append(groups, it.allowlist.name, it);
  return groups;
}

/** The one of its name at its path. Where paths prove nothing, it may replace any of its name that no other file does. */
function counterpartsOf(placed: Placed, olds: ByName, news: ByName, { isPartial, byPath }: Options): Placed[] {
  const [namesakes = [], rivals = []] = [olds, news].map((it) => it.get(placed.allowlist.name));
  const inPlace = namesakes.filter(({ path }) => path === placed.path);
  if (byPath || (inPlace.length > 0 && !isPartial)) return inPlace;
  const taken = new Set(rivals.map(({ path }) => path));
  return [...inPlace, ...namesakes.filter(({ path }) => !taken.has(path))];
}

function containersOf({ allowlist }: Placed): string {
  return allowlist.keys.containerNames.toSorted().join(" ");
}

/** Vendors give each version a new name, so one that comes as another with the same containers goes is held against that. */
function added(allowlist: Allowlist, predecessor: Placed | undefined, budget: Budget): Diff {
  if (!predecessor)
    return { change: "wider", reasons: [{ text: "It is a new allowlist." }, ...describeAllowlist(allowlist, budget)] };
  const { change, reasons } = diffAllowlists(predecessor.allowlist, allowlist, budget);
  const { name } = predecessor.allowlist;
  const other = name === allowlist.name ? `the one in ${printable(predecessor.path, 1100)}` : name;
  const lead = `It is a new allowlist. Against ${other}, which is removed, its change is ${change}.`;
  const grants = describeGrants(allowlist, budget).join("\n");
  const whole = grants ? [{ text: "These are all of its grants, old and new:", listing: grants }] : [];
  return { change: "wider", reasons: [{ text: lead }, ...reasons, ...whole] };
}
