import type { AppArmorEntry, ContainerEntry, VolumeEntry, WorkloadAllowlist } from "../../schemas/allowlist.ts";
import type { FieldPath, Flaw } from "../../schemas/problem.ts";
import type { Validation } from "../documents/validate.ts";
import { requiredText } from "../matching/required-text.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import { profileName } from "../workload/app-armor.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { parseImage } from "../workload/image.ts";
import type { IndexKeys } from "./compiled.ts";
import { type Allowlist, type ContainerRule, type ImageRule, type VolumeRule, volumeSources } from "./compiled.ts";
import { metadataFlaws } from "./metadata.ts";
import { anyOf, isNamePattern, isPattern, Patterns } from "./patterns.ts";
import { readTerms } from "./terms.ts";

interface Compilation {
  document: WorkloadAllowlist;
  digests: Map<string, Set<string>>;
  patterns: Patterns;
  flaws: Flaw[];
}

/** Pass the same `patterns` for all the allowlists of a file, which share a limit. */
export function compileAllowlist(document: WorkloadAllowlist, patterns = new Patterns()): Validation<Allowlist> {
  const flaws = metadataFlaws(document);
  const compilation = { document, digests: digestsByContainer(document), patterns, flaws };
  const criteria = document.matchingCriteria;
  const containers = (list: "containers" | "initContainers") =>
    (criteria[list] ?? []).map((entry, at) => compileContainer(entry, ["matchingCriteria", list, at], compilation));

  checkAppArmor(criteria.securityContext?.appArmorProfile, ["matchingCriteria"], flaws);
  const allowlist: Omit<Allowlist, "keys"> = {
    name: document.metadata.name,
    document,
    exemptions: new Set(document.exemptions),
    terms: readTerms(document.metadata.annotations ?? {}, patterns, flaws),
    initContainers: containers("initContainers"),
    containers: containers("containers"),
    volumes: compileVolumes(criteria.volumes ?? [], compilation),
  };
  return flaws.length > 0
    ? { flaws }
    : { value: { ...allowlist, keys: keysOf([...allowlist.initContainers, ...allowlist.containers]) } };
}

function keysOf(rules: ContainerRule[]): IndexKeys {
  return {
    containerNames: unique(rules.map(({ entry }) => entry.name)),
    images: unique(
      rules.flatMap(({ image }) => [...image.digests, ...(image.literal ? [image.literal.canonical] : [])]),
    ),
    imageTexts: unique(rules.flatMap(({ entry, image }) => (image.pattern ? requiredText(entry.image ?? "") : []))),
  };
}

function digestsByContainer({ containerImageDigests = [] }: WorkloadAllowlist): Map<string, Set<string>> {
  const byContainer = new Map<string, Set<string>>();
  for (const { containerName, imageDigests } of containerImageDigests) {
    const digests = byContainer.get(containerName) ?? new Set();
    for (const digest of imageDigests) digests.add(`sha256:${digest.slice(-64).toLowerCase()}`);
    byContainer.set(containerName, digests);
  }
  return byContainer;
}

function compileContainer(entry: ContainerEntry, at: FieldPath, compilation: Compilation): ContainerRule {
  const { document, patterns, flaws } = compilation;
  const args = (entry.args ?? []).map((arg, position) => patterns.matcher(arg, [...at, "args", position], flaws));
  const env = (entry.env ?? []).map(({ name, value }, position) => ({
    name: patterns.matcher(name, [...at, "env", position, "name"], flaws),
    value,
  }));
  const envFrom = (type: "configMapRef" | "secretRef") =>
    anyOf(
      (entry.envFrom ?? []).flatMap(({ [type]: source }, position) =>
        source ? patterns.matcher(source.name, [...at, "envFrom", position, type, "name"], flaws, isNamePattern) : [],
      ),
    );

  const { appArmorProfile, capabilities } = entry.securityContext ?? {};
  checkAppArmor(appArmorProfile, at, flaws);
  return {
    entry,
    image: compileImage(entry, [...at, "image"], compilation),
    args: anyOf(args),
    argsInOrder: args,
    envNames: anyOf(env.map(({ name }) => name)),
    env,
    envFrom: { configMapRef: envFrom("configMapRef"), secretRef: envFrom("secretRef") },
    addedCapabilities: new Set(capabilities?.add?.map(addedCapability)),
    appArmor: profileName(appArmorProfile ?? document.matchingCriteria.securityContext?.appArmorProfile),
  };
}

function compileImage({ name, image }: ContainerEntry, path: FieldPath, compilation: Compilation): ImageRule {
  const { patterns, flaws } = compilation;
  const digests = compilation.digests.get(name) ?? new Set();
  if (image === undefined) {
    if (digests.size === 0) {
      flaws.push({ path, message: "missing", remedy: `Add it, or list digests for ${quoted(name)}.` });
    }
    return { digests };
  }
  return isPattern(image)
    ? { pattern: patterns.matcher(image, path, flaws), digests }
    : { literal: parseImage(image), digests };
}

function checkAppArmor(profile: AppArmorEntry | undefined, owner: FieldPath, flaws: Flaw[]): void {
  if (!profile) return;
  const names = new Set([profile.localhostProfile || [], profile.localHostProfile || []].flat());
  if (names.size === (profile.type === "Localhost" ? 1 : 0)) return;
  flaws.push({
    path: [...owner, "securityContext", "appArmorProfile"],
    message:
      profile.type === "Localhost" ? "Localhost needs one localhostProfile" : `${profile.type} takes no profile name`,
    remedy: "Give localhostProfile once, and only with the type Localhost.",
  });
}

function compileVolumes(entries: VolumeEntry[], { patterns, flaws }: Compilation): Allowlist["volumes"] {
  const byName = new Map<string, VolumeRule[]>();
  entries.forEach((entry, position) => {
    const path = ["matchingCriteria", "volumes", position];
    const sources = volumeSources.filter((source) => entry[source]);
    if (sources.length > 1) {
      flaws.push({ path, message: `has both ${sources.join(" and ")}`, remedy: "Write an entry for each." });
    }
    const name = entry.configMap?.name;
    const configMapName = name
      ? patterns.matcher(name, [...path, "configMap", "name"], flaws, isNamePattern)
      : undefined;
    const rules = byName.get(entry.name) ?? [];
    rules.push({ entry, configMapName });
    byName.set(entry.name, rules);
  });
  return byName;
}
