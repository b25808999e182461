import type {
  AppArmorEntry,
  ContainerEntry,
  VolumeEntry,
  WorkloadAllowlist,
} from "../../schemas/documents/allowlist.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { append, collect } from "../collections/lists.ts";
import type { Validation } from "../documents/validate.ts";
import { readPins } from "../exact/pins.ts";
import { canonicalDigest, parseImage } from "../images/reference.ts";
import { unique } from "../text/order.ts";
import { quoted } from "../text/printable.ts";
import { profileName } from "../workload/app-armor.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import {
  type Allowlist,
  type ContainerRule,
  type ImageRule,
  type IndexKeys,
  type Terms,
  type VolumeRule,
  type VolumeRules,
  volumeSources,
} from "./compiled.ts";
import { metadataFieldErrors } from "./metadata.ts";
import { anyOf, isNamePattern, isPattern, type Matcher, Patterns } from "./patterns.ts";
import { requiredText } from "./required-text.ts";
import { readTerms } from "./terms.ts";

interface Compilation {
  document: WorkloadAllowlist;
  terms: Terms;
  digests: Map<string, Set<string>>;
  patterns: Patterns;
  fieldErrors: FieldError[];
}

/** Pass the same `patterns` for all the allowlists of a file, which share a limit. */
export function compileAllowlist(document: WorkloadAllowlist, patterns = new Patterns()): Validation<Allowlist> {
  const fieldErrors = metadataFieldErrors(document);
  const terms = readTerms(document.metadata.annotations ?? {}, patterns, fieldErrors);
  const compilation = { document, terms, digests: digestsByContainer(document), patterns, fieldErrors };
  const criteria = document.matchingCriteria;
  const containers = (list: "containers" | "initContainers") =>
    (criteria[list] ?? []).map((entry, at) => compileContainer(entry, ["matchingCriteria", list, at], compilation));

  checkHasContainers(compilation);
  checkAppArmor(criteria.securityContext?.appArmorProfile, ["matchingCriteria"], fieldErrors);
  const allowlist: Omit<Allowlist, "keys"> = {
    name: document.metadata.name,
    document,
    exemptions: new Set(document.exemptions),
    terms,
    initContainers: containers("initContainers"),
    containers: containers("containers"),
    volumes: compileVolumes(criteria.volumes ?? [], compilation),
    pins: readPins(document.metadata.annotations ?? {}, fieldErrors),
  };
  return fieldErrors.length > 0
    ? { fieldErrors }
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
    for (const digest of imageDigests) digests.add(canonicalDigest(digest));
    byContainer.set(containerName, digests);
  }
  return byContainer;
}

function compileContainer(entry: ContainerEntry, at: FieldPath, compilation: Compilation): ContainerRule {
  const { document, terms, patterns, fieldErrors } = compilation;
  const args = (entry.args ?? []).map((arg, position) => patterns.matcher(arg, [...at, "args", position], fieldErrors));
  const env = (entry.env ?? []).map(({ name, value }, position) => ({
    name: patterns.matcher(name, [...at, "env", position, "name"], fieldErrors),
    value,
  }));
  const envFrom = (type: "configMapRef" | "secretRef") =>
    anyOf(
      (entry.envFrom ?? []).flatMap(({ [type]: source }, position) =>
        source
          ? patterns.matcher(source.name, [...at, "envFrom", position, type, "name"], fieldErrors, isNamePattern)
          : [],
      ),
    );

  const namesIn = (list: "volumeMounts" | "volumeDevices") =>
    (entry[list] ?? []).map(({ name }, position) =>
      optionalPattern(name, [...at, list, position, "name"], compilation),
    );
  const { appArmorProfile, capabilities } = entry.securityContext ?? {};
  checkAppArmor(appArmorProfile, at, fieldErrors);
  return {
    entry,
    image: compileImage(entry, [...at, "image"], compilation),
    command: compileCommand(entry, at, compilation),
    handlers: execHandlers.map(({ field, commandOf }) =>
      (commandOf(entry) ?? []).map((word, position) =>
        patterns.matcher(
          word,
          [...at, ...field.split("."), position],
          fieldErrors,
          (text) => terms.exact && terms.patterns && isPattern(text),
        ),
      ),
    ),
    args: anyOf(args),
    argsInOrder: args,
    envNames: anyOf(env.map(({ name }) => name)),
    env,
    envFrom: { configMapRef: envFrom("configMapRef"), secretRef: envFrom("secretRef") },
    mountNames: namesIn("volumeMounts"),
    deviceNames: namesIn("volumeDevices"),
    addedCapabilities: new Set(capabilities?.add?.map(addedCapability)),
    appArmor: profileName(appArmorProfile ?? document.matchingCriteria.securityContext?.appArmorProfile),
  };
}

function compileImage({ name, image }: ContainerEntry, path: FieldPath, compilation: Compilation): ImageRule {
  const { patterns, fieldErrors } = compilation;
  const digests = compilation.digests.get(name) ?? new Set();
  if (image === undefined) {
    if (digests.size === 0) {
      fieldErrors.push({ path, message: "missing", remedy: `Add it, or list digests for ${quoted(name)}.` });
    }
    return { digests };
  }
  return isPattern(image)
    ? { pattern: patterns.matcher(image, path, fieldErrors), digests }
    : { literal: parseImage(image), digests };
}

function checkAppArmor(profile: AppArmorEntry | undefined, owner: FieldPath, fieldErrors: FieldError[]): void {
  if (!profile) return;
  const names = new Set([profile.localhostProfile || [], profile.localHostProfile || []].flat());
  if (names.size === (profile.type === "Localhost" ? 1 : 0)) return;
  fieldErrors.push({
    path: [...owner, "securityContext", "appArmorProfile"],
    message:
      profile.type === "Localhost" ? "Localhost needs one localhostProfile" : `${profile.type} takes no profile name`,
    remedy: "Give localhostProfile once, and only with the type Localhost.",
  });
}

/** `hallpass.io/patterns` decides whether such a field can hold one. */
function optionalPattern(text: string, path: FieldPath, { terms, patterns, fieldErrors }: Compilation): Matcher {
  return patterns.matcher(text, path, fieldErrors, (text) => terms.patterns && isPattern(text));
}

function compileCommand({ command = [] }: ContainerEntry, at: FieldPath, compilation: Compilation): Matcher[] {
  const { terms, fieldErrors } = compilation;
  return command.map((word, position) => {
    const path = [...at, "command", position];
    if (terms.sidecar && terms.patterns && isPattern(word)) {
      fieldErrors.push({ path, message: "a sidecar's command cannot be a pattern", remedy: "Write it out." });
    }
    return optionalPattern(word, path, compilation);
  });
}

function checkHasContainers({ document, terms, fieldErrors }: Compilation): void {
  const { containers = [], initContainers = [] } = document.matchingCriteria;
  if (containers.length > 0 || (terms.sidecar && initContainers.length > 0)) return;
  fieldErrors.push({
    path: ["matchingCriteria", "containers"],
    message: "missing",
    remedy: "List at least one container.",
  });
}

function compileVolumes(entries: VolumeEntry[], compilation: Compilation): VolumeRules {
  const byName = new Map<string, VolumeRule[]>();
  const byPattern: { name: Matcher; rule: VolumeRule }[] = [];
  entries.forEach((entry, position) => {
    const path = ["matchingCriteria", "volumes", position];
    const rule = compileVolume(entry, path, compilation);
    if (compilation.terms.patterns && isPattern(entry.name)) {
      byPattern.push({ name: optionalPattern(entry.name, [...path, "name"], compilation), rule });
    } else append(byName, entry.name, rule);
  });
  return {
    named(name) {
      const literal = byName.get(name) ?? [];
      if (byPattern.length === 0) return literal;
      return [...literal, ...collect(byPattern, (it) => (it.name.test(name) ? it.rule : undefined))];
    },
  };
}

function compileVolume(entry: VolumeEntry, path: FieldPath, { terms, patterns, fieldErrors }: Compilation): VolumeRule {
  const sources = volumeSources.filter((source) => entry[source]);
  if (sources.length > 1) {
    fieldErrors.push({ path, message: `has both ${sources.join(" and ")}`, remedy: "Write an entry for each." });
  }
  const [name, hostPath = ""] = [entry.configMap?.name, entry.hostPath?.path];
  return {
    entry,
    configMapName: name
      ? patterns.matcher(name, [...path, "configMap", "name"], fieldErrors, isNamePattern)
      : undefined,
    hostPath:
      terms.patterns && isPattern(hostPath)
        ? patterns.matcher(hostPath, [...path, "hostPath", "path"], fieldErrors)
        : undefined,
  };
}
