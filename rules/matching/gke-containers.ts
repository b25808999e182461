import { envFromTypes } from "../allowlist/compiled.ts";
import type { TextMatcher } from "../allowlist/patterns.ts";
import { collect } from "../collections/lists.ts";
import { parseImage } from "../images/reference.ts";
import { printable, quoted } from "../text/printable.ts";
import { namedProfileOf } from "../workload/app-armor.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { type ContainerCheck, keptBy } from "./container.ts";
import { hasImage } from "./image.ts";

// Each check speaks only of what Hallpass's own has let pass, so that no difference is told twice.

/** The difference that a value makes if it fits only by a pattern. The value is not shown: it may be a credential. */
export function onlyByPattern(field: string, value: string, matchers: readonly (TextMatcher | undefined)[]): string[] {
  const fitting = collect(matchers, (it) => (it?.test(value) ? it.text : undefined));
  const [pattern] = fitting;
  if (pattern === undefined || fitting.includes(value)) return [];
  return [`${field}: matches only the pattern ${quoted(pattern)}, and GKE takes none there`];
}

/** An export lists the digest that an entry's image has, and such a digest matches under any name. */
const imageSpelling: ContainerCheck = (container, rule) => {
  const { repository, tag, digest = "" } = parseImage(container.image);
  const { literal, pattern, digests } = rule.image;
  if (!hasImage(container, rule) || digests.has(digest) || literal?.digest) return [];
  const spellings = tag === undefined ? [repository] : [repository, `${repository}:${tag}`];
  if (literal?.repository === repository || spellings.some((it) => pattern?.test(it))) return [];
  return [`image: ${printable(container.image)} is not spelt as ${printable(rule.entry.image ?? "")}`];
};

const commandPatterns: ContainerCheck = (container, rule) => {
  const inWords = (field: string, words: string[] = [], matchers: readonly TextMatcher[] = []) =>
    words.flatMap((word, at) => onlyByPattern(field, word, [matchers[at]]));
  return [
    ...inWords("command", container.command, rule.command),
    ...execHandlers.flatMap(({ field, commandOf }, at) => inWords(field, commandOf(container), rule.handlers[at])),
  ];
};

const sourcePatterns: ContainerCheck = ({ envFrom = [] }, rule) =>
  envFrom.flatMap((sources) =>
    envFromTypes.flatMap((type) => {
      const name = sources[type]?.name;
      return name === undefined ? [] : onlyByPattern(`envFrom.${type}`, name, rule.envFrom[type].members);
    }),
  );

const namePatterns: ContainerCheck = (
  { volumeMounts = [], volumeDevices = [] },
  { entry, mountNames, deviceNames },
) => [
  ...volumeMounts.flatMap(({ name, mountPath }) => {
    const there = mountNames.filter((_, at) => entry.volumeMounts?.[at]?.mountPath === mountPath);
    return onlyByPattern(`volumeMounts[${printable(name)}].name`, name, there);
  }),
  ...volumeDevices.flatMap(({ name, devicePath }) => {
    const there = deviceNames.filter((_, at) => entry.volumeDevices?.[at]?.devicePath === devicePath);
    return onlyByPattern(`volumeDevices[${printable(name)}].name`, name, there);
  }),
];

const addedByName: ContainerCheck = ({ securityContext }, { entry, addedCapabilities }) =>
  (securityContext?.capabilities?.add ?? [])
    .filter((name) => addedCapabilities.has("ALL") || addedCapabilities.has(addedCapability(name)))
    .filter((name) => !entry.securityContext?.capabilities?.add?.includes(name))
    .map((name) => `securityContext.capabilities.add: ${printable(name)} is not listed by that name`);

const droppedByName: ContainerCheck = (container, { entry }) =>
  (entry.securityContext?.capabilities?.drop ?? [])
    .filter((name) => keptBy(container, [name]).length === 0)
    .filter((name) => !container.securityContext?.capabilities?.drop?.includes(name))
    .map((name) => `securityContext.capabilities.drop: ${printable(name)} is not dropped by that name`);

const namedAppArmor: ContainerCheck = (container, { entry }, { workload, allowlist }) => {
  const listed =
    entry.securityContext?.appArmorProfile ?? allowlist.document.matchingCriteria.securityContext?.appArmorProfile;
  return listed?.type === "RuntimeDefault" && !namedProfileOf(workload, container)
    ? ["securityContext.appArmorProfile: is unset, not RuntimeDefault"]
    : [];
};

/** What GKE asks of a container, and Hallpass does not. */
export const gkeContainerChecks = [
  imageSpelling,
  commandPatterns,
  sourcePatterns,
  namePatterns,
  addedByName,
  droppedByName,
  namedAppArmor,
];
