import type {
  AppArmorEntry,
  ContainerEntry,
  VolumeEntry,
  WorkloadAllowlist,
} from "../../schemas/documents/allowlist.ts";
import { append } from "../collections/lists.ts";
import { FieldErrors } from "../documents/problems.ts";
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
  admitsVolumes,
  type ContainerRule,
  type EntryList,
  type ImageRule,
  type IndexKeys,
  type Terms,
  type VolumeRule,
  type VolumeRules,
} from "./compiled.ts";
import { checkMetadata } from "./metadata.ts";
import { anyOf, isNamePattern, isPattern, Patterns, type TextMatcher } from "./patterns.ts";
import { requiredText } from "./required-text.ts";
import { readTerms } from "./terms.ts";

interface Compilation {
  document: WorkloadAllowlist;
  terms: Terms;
  digests: Map<string, Set<string>>;
  patterns: Patterns;
}

/** Pass the same `patterns` for all the allowlists of a file, which share a limit. */
export function compileAllowlist(document: WorkloadAllowlist, patterns = new Patterns()): Validation<Allowlist> {
  const errors = new FieldErrors();
  const [annotations, inAnnotations] = [document.metadata.annotations ?? {}, errors.at("metadata", "annotations")];
  const [criteria, inCriteria] = [document.matchingCriteria, errors.at("matchingCriteria")];
  checkMetadata(document, errors.at("metadata"));
  const terms = readTerms(annotations, patterns, inAnnotations);
  const compilation = { document, terms, digests: digestsByContainer(document), patterns };
  const containers = (list: EntryList) =>
    inCriteria.each(list, criteria[list], (entry, at) => compileContainer(entry, at, compilation));

  if (terms.sidecar ? !criteria.containers?.length && !criteria.initContainers?.length : !criteria.containers)
    inCriteria.at("containers").refuse("missing", "List at least one container.");
  checkAppArmor(criteria.securityContext?.appArmorProfile, inCriteria);
  const allowlist: Omit<Allowlist, "keys"> = {
    name: document.metadata.name,
    document,
    exemptions: new Set(document.exemptions),
    terms,
    initContainers: containers("initContainers"),
    containers: containers("containers"),
    volumes: compileVolumes(criteria.volumes ?? [], inCriteria.at("volumes"), compilation),
    pins: readPins(annotations, inAnnotations),
  };
  if (errors.refusals.length > 0) return { fieldErrors: errors.refusals };
  return { value: { ...allowlist, keys: keysOf([...allowlist.initContainers, ...allowlist.containers]) } };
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

function compileContainer(entry: ContainerEntry, errors: FieldErrors, compilation: Compilation): ContainerRule {
  const { document, terms, patterns } = compilation;
  const args = errors.each("args", entry.args, (arg, at) => patterns.matcher(arg, at));
  const env = errors.each("env", entry.env, ({ name, value }, at) => ({
    name: patterns.matcher(name, at.at("name")),
    value,
  }));
  const envFrom = (type: "configMapRef" | "secretRef") =>
    anyOf(
      errors.each("envFrom", entry.envFrom, ({ [type]: source }, at) =>
        source?.name ? patterns.matcher(source.name, at.at(type, "name"), isNamePattern) : undefined,
      ),
    );
  const namesIn = (list: "volumeMounts" | "volumeDevices") =>
    errors.each<{ name: string }, TextMatcher>(list, entry[list], ({ name }, at) =>
      optionalPattern(name, at.at("name"), compilation),
    );
  const isHandlerPattern = (text: string) => terms.exact && terms.patterns && isPattern(text);

  const { appArmorProfile, capabilities } = entry.securityContext ?? {};
  checkAppArmor(appArmorProfile, errors);
  return {
    entry,
    image: compileImage(entry, errors.at("image"), compilation),
    command: errors.each("command", entry.command, (word, at) => compileCommandWord(word, at, compilation)),
    handlers: execHandlers.map(({ field, commandOf }) =>
      (commandOf(entry) ?? []).map((word, position) =>
        patterns.matcher(word, errors.at(...field.split("."), position), isHandlerPattern),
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

function compileImage({ name, image }: ContainerEntry, errors: FieldErrors, compilation: Compilation): ImageRule {
  const digests = compilation.digests.get(name) ?? new Set();
  if (image === undefined) {
    if (digests.size === 0) errors.refuse("missing", `Add it, or list digests for ${quoted(name)}.`);
    return { digests };
  }
  return isPattern(image)
    ? { pattern: compilation.patterns.matcher(image, errors), digests }
    : { literal: parseImage(image), digests };
}

function checkAppArmor(profile: AppArmorEntry | undefined, owner: FieldErrors): void {
  if (!profile) return;
  const names = new Set([profile.localhostProfile || [], profile.localHostProfile || []].flat());
  if (names.size === (profile.type === "Localhost" ? 1 : 0)) return;
  owner
    .at("securityContext", "appArmorProfile")
    .refuse(
      profile.type === "Localhost" ? "Localhost needs one localhostProfile" : `${profile.type} takes no profile name`,
      "Give localhostProfile once, and only with the type Localhost.",
    );
}

/** `hallpass.io/patterns` decides whether such a field can hold one. */
function optionalPattern(text: string, errors: FieldErrors, { terms, patterns }: Compilation): TextMatcher {
  return patterns.matcher(text, errors, (text) => terms.patterns && isPattern(text));
}

function compileCommandWord(word: string, errors: FieldErrors, compilation: Compilation): TextMatcher {
  const { sidecar, patterns } = compilation.terms;
  if (sidecar && patterns && isPattern(word)) errors.refuse("a sidecar's command cannot be a pattern", "Write it out.");
  return optionalPattern(word, errors, compilation);
}

function compileVolumes(entries: VolumeEntry[], errors: FieldErrors, compilation: Compilation): VolumeRules {
  const all = entries
    .map((entry, position) => compileVolume(entry, errors.at(position), compilation))
    .filter(({ entry }) => admitsVolumes(entry));
  const byName = new Map<string, VolumeRule[]>();
  for (const rule of all) if (!rule.name.isPattern) append(byName, rule.name.text, rule);
  const byPattern = all.filter(({ name }) => name.isPattern);
  return {
    all,
    named(name) {
      const literal = byName.get(name) ?? [];
      return byPattern.length === 0 ? literal : [...literal, ...byPattern.filter((it) => it.name.test(name))];
    },
  };
}

function compileVolume(entry: VolumeEntry, errors: FieldErrors, compilation: Compilation): VolumeRule {
  const { terms, patterns } = compilation;
  const [name, path = ""] = [entry.configMap?.name, entry.hostPath?.path];
  return {
    entry,
    name: optionalPattern(entry.name, errors.at("name"), compilation),
    configMapName: name ? patterns.matcher(name, errors.at("configMap", "name"), isNamePattern) : undefined,
    hostPath: terms.patterns && isPattern(path) ? patterns.matcher(path, errors.at("hostPath", "path")) : undefined,
  };
}
