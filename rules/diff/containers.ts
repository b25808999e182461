import { type ContainerRule, entryLists } from "../allowlist/compiled.ts";
import { containerNameOf } from "../allowlist/second-entry.ts";
import { append } from "../collections/lists.ts";
import { pairUp } from "../matching/pairing.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { argumentGains, commandGains } from "./commands.ts";
import { entryExemptionGains } from "./exemptions.ts";
import { type Gain, isWider, leastOf, type Versions } from "./gain.ts";
import { imageGains } from "./images.ts";
import { securityContextGains } from "./security.ts";
import { variableGains } from "./variables.ts";
import { mountGains } from "./volumes.ts";

export const addedContainer: Gain = { gravity: "code", may: "be in the pod", fields: [["name"]] };

/** A pod that names its allowlist must give each container its entry's name, so another name admits another pod. */
export function renamedFrom(name: string): Gain {
  return { gravity: "version", may: `take the place of ${printable(name)}`, isMutual: true };
}

/** Each entry is held against those for its container. With none, it is an old entry under a new name, or it is new. */
export function containerGains(versions: Versions): Gain[] {
  return entryLists.flatMap((list) => {
    const [now, before] = [byContainer(versions.next[list]), byContainer(versions.previous?.[list] ?? [])];
    const gone = new Set([...before].flatMap(([container, rules]) => (now.has(container) ? [] : rules)));
    return [...now].flatMap(([container, rules]) => {
      const olds = before.get(container);
      const gains = olds ? gainsOver(olds, rules, versions) : rules.flatMap((it) => newcomer(it, gone, versions));
      return gains.map((gain) => ({ ...gain, container }));
    });
  });
}

function byContainer(rules: readonly ContainerRule[]): Map<string, ContainerRule[]> {
  const groups = new Map<string, ContainerRule[]>();
  for (const rule of rules) append(groups, containerNameOf(rule.entry.name), rule);
  return groups;
}

/** Each container needs an entry of its own, so an entry that adds nothing else admits one container more. */
function gainsOver(olds: ContainerRule[], rules: ContainerRule[], versions: Versions): Gain[] {
  // A file that keeps many versions has many entries for a container, and nearly all of them are as they were.
  const twins = new Map(olds.map((old) => [JSON.stringify(old.entry), old]));
  const twinOf = new Map(rules.map((rule) => [rule, twins.get(JSON.stringify(rule.entry))]));
  const gains = rules.flatMap((rule) => {
    versions.budget.spend(olds.length);
    const options = unique([twinOf.get(rule) ?? [], olds].flat());
    return leastOf(options, (old) => entryGains(rule, old, versions)) ?? [];
  });
  if (gains.length > 0) return gains;

  type Test = (rule: ContainerRule, old: ContainerRule) => boolean;
  const fits: Test = (rule, old) => entryGains(rule, old, versions).length === 0;
  const havePlaces = (fits: Test) =>
    pairUp(rules, olds, fits, (rule, old) => twinOf.get(rule) === old).size === rules.length;
  if (havePlaces((rule, old) => rule.entry.name === old.entry.name && fits(rule, old))) return [];
  // Its pins say which containers an exact allowlist has.
  return versions.next.pins || havePlaces(fits)
    ? [{ gravity: "version", may: "have its entries under other names" }]
    : [{ gravity: "code", may: "be in the pod once more, under another name" }];
}

/** It takes the place of an entry that has gone, if it is no wider than that. */
function newcomer(rule: ContainerRule, gone: Set<ContainerRule>, versions: Versions): Gain[] {
  for (const old of gone) {
    const gains = entryGains(rule, old, versions);
    if (!gains.some(isWider) && gone.delete(old)) return [renamedFrom(containerNameOf(old.entry.name)), ...gains];
  }
  const gains = entryGains(rule, undefined, versions).filter(({ gravity }) => gravity !== "version");
  return versions.previous ? [addedContainer, ...gains] : gains;
}

function entryGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  versions.budget.spend(200 + (JSON.stringify([rule.entry, old?.entry]).length >> 3));
  return [
    ...securityContextGains(rule, old),
    ...mountGains(rule, old, versions),
    ...entryExemptionGains(rule, old, versions),
    ...imageGains(rule, old, versions),
    ...commandGains(rule, old, versions),
    ...argumentGains(rule, old, versions),
    ...variableGains(rule, old, versions),
  ];
}
