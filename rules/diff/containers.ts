import { type ContainerRule, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { containerNameOf } from "../allowlist/second-entry.ts";
import { append } from "../collections/lists.ts";
import { isRecord, itemsAt, textAt } from "../documents/values.ts";
import { pairUp } from "../matching/pairing.ts";
import { entryExemptionGains } from "./exemptions.ts";
import { type Gain, isWider, leastOf, type Versions } from "./gain.ts";
import { imageGains } from "./images.ts";
import { argumentGains, commandGains, variableGains } from "./invocation.ts";
import { securityContextGains } from "./security.ts";
import { mountGains } from "./volumes.ts";

/** Each entry is held against those of its name. With none, it is an old entry under a new name, or it is new. */
export function containerGains(versions: Versions): Gain[] {
  return entryLists.flatMap((list) => {
    const [now, before] = [byName(versions.next[list]), byName(versions.previous?.[list] ?? [])];
    const gone = new Set([...before].flatMap(([name, rules]) => (now.has(name) ? [] : rules)));
    return [...now].flatMap(([name, rules]) => {
      const container = before.has(name) ? name : containerNameOf(name);
      const olds = before.get(container);
      const gains = olds
        ? gainsOver(olds, rules, list, versions)
        : rules.flatMap((it) => newcomer(it, gone, list, versions));
      if (gains.length === 0 && !before.has(name)) gains.push(renamed);
      return gains.map((gain) => ({ ...gain, container: olds ? container : name }));
    });
  });
}

const renamed: Gain = { gravity: "version", may: "have that name" };
export const addedContainer: Gain = { gravity: "code", may: "be in the pod", fields: [["name"]] };

function byName(rules: readonly ContainerRule[]): Map<string, ContainerRule[]> {
  const groups = new Map<string, ContainerRule[]>();
  for (const rule of rules) append(groups, rule.entry.name, rule);
  return groups;
}

/** Each container needs an entry of its own, so two entries that one old entry covers admit one container more. */
function gainsOver(olds: ContainerRule[], rules: ContainerRule[], list: EntryList, versions: Versions): Gain[] {
  const gains = rules.flatMap((rule) => leastOf(olds, (old) => entryGains(rule, old, list, versions)) ?? []);
  if (gains.length > 0 || rules.length === 1) return gains;
  const pairs = pairUp(rules, olds, (rule, old) => entryGains(rule, old, list, versions).length === 0);
  return pairs.size === rules.length
    ? []
    : [{ gravity: "version", may: "be in the pod once more, under another name" }];
}

/** It takes the place of an entry that has gone, if it is no wider than that. */
function newcomer(rule: ContainerRule, gone: Set<ContainerRule>, list: EntryList, versions: Versions): Gain[] {
  for (const old of gone) {
    const gains = entryGains(rule, old, list, versions);
    if (!gains.some(isWider) && gone.delete(old)) return gains;
  }
  const gains = entryGains(rule, undefined, list, versions).filter(({ gravity }) => gravity !== "version");
  return versions.previous ? [addedContainer, ...gains] : gains;
}

function entryGains(rule: ContainerRule, old: ContainerRule | undefined, list: EntryList, versions: Versions): Gain[] {
  versions.budget.spend(200);
  return [
    ...securityContextGains(rule, old),
    ...mountGains(rule, old, versions),
    ...entryExemptionGains(rule, old, versions),
    ...imageGains(rule, old, versions),
    ...commandGains(rule, old, versions),
    ...argumentGains(rule, old, versions, pinsCredentials(rule, list, versions)),
    ...variableGains(rule, old, versions),
  ];
}

/** Whether the container has an argument that is pinned by its hash, and none that is free. */
function pinsCredentials({ entry }: ContainerRule, list: EntryList, { next: { pins }, budget }: Versions): boolean {
  if (!pins) return false;
  const containers = pins.versions.flatMap((version) => itemsAt(version, [list]));
  budget.spend(containers.length + pins.free.length);
  const name = containerNameOf(entry.name);
  const isFree = pins.free.some((path) => [list, name, "args"].every((it, at) => (path[at] ?? it) === it));
  return !isFree && containers.some((it) => textAt(it, ["name"]) === name && itemsAt(it, ["args"]).some(isRecord));
}
