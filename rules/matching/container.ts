import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Container, VolumeMount } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, envFromTypes } from "../allowlist/compiled.ts";
import type { Matcher } from "../allowlist/patterns.ts";
import { collect } from "../collections/lists.ts";
import type { Need } from "../constraints/profiles.ts";
import { parseImage } from "../images/reference.ts";
import { printable, quoted } from "../text/printable.ts";
import { appArmorOf } from "../workload/app-armor.ts";
import { addedCapability, droppedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { redactorOf, type Workload } from "../workload/workload.ts";
import { admitsOnlyDigests, imageMatches, needsListedDigest } from "./image.ts";

/** A workload, held against one allowlist. */
export interface Comparison {
  workload: Workload;
  needs: readonly Need[];
  allowlist: Allowlist;
  /** What a container must also pass to match an entry. */
  moreChecks?: readonly ContainerCheck[];
}

/** Returns each difference as `FIELD: what is wrong`. None may repeat the value of a variable. */
export type ContainerCheck = (container: Container, rule: ContainerRule, comparison: Comparison) => string[];

const image: ContainerCheck = (container, rule, { allowlist }) => {
  const reference = parseImage(container.image);
  if (imageMatches(reference, rule.image, admitsOnlyDigests(allowlist.terms))) return [];
  const why =
    needsListedDigest(reference, rule.image) || rule.entry.image === undefined
      ? "must be given by a digest in containerImageDigests"
      : `does not match ${printable(rule.entry.image)}`;
  return [`image: ${printable(container.image)} ${why}`];
};

const command: ContainerCheck = ({ command = [] }, rule, { workload }) =>
  inOrder(command, rule.command)
    ? []
    : [commandDifference("command", command, rule.entry.command, rule.command, workload)];

const handlers: ContainerCheck = (container, rule, { workload }) => {
  const differences: string[] = [];
  execHandlers.forEach(({ field, commandOf }, at) => {
    const [command, matchers = []] = [commandOf(container), rule.handlers[at]];
    if (command?.length && !inOrder(command, matchers))
      differences.push(commandDifference(field, command, commandOf(rule.entry), matchers, workload));
  });
  return differences;
};

/** Each that is named must first be searched for credentials. */
const maxArguments = 1000;

const args: ContainerCheck = ({ args = [] }, rule, { allowlist, workload }) => {
  const unlisted = collect([...args.keys()], (at) => (rule.args.test(args[at] ?? "") ? undefined : at));
  if (unlisted.length > 0) {
    const shown = (at: number) => redactorOf(workload).argument(args[at] ?? "", args[at - 1]);
    return unlisted.slice(0, maxArguments).map((at) => `args: ${quoted(shown(at))} is not listed`);
  }
  return !allowlist.terms.strict || inOrder(args, rule.argsInOrder)
    ? []
    : ["args: a strict allowlist needs all of its arguments, in order"];
};

const env: ContainerCheck = ({ env = [] }, rule, { allowlist, workload }) =>
  collect(env, ({ name, value = "", valueFrom }) => {
    if (!rule.envNames.test(name))
      return workload.injectedEnv?.has(name) ? undefined : `env: ${printable(name)} is not listed`;
    if (!allowlist.terms.strict) return undefined;
    // A value given for this name binds it, even where a pattern beside it gives none.
    const values = rule.env.flatMap((listed) => (listed.name.test(name) ? (listed.value ?? []) : []));
    if (values.length === 0 || (!valueFrom && values.includes(value))) return undefined;
    return `env: ${printable(name)} has a value other than the listed one`;
  });

const envFrom: ContainerCheck = ({ envFrom }, rule) =>
  envFrom?.flatMap((sources) =>
    envFromTypes.flatMap((type) => {
      const name = sources[type]?.name;
      return name === undefined || rule.envFrom[type].test(name)
        ? []
        : `envFrom: ${type} ${printable(name)} is not listed`;
    }),
  ) ?? [];

const privileged: ContainerCheck = ({ securityContext }, { entry }) =>
  securityContext?.privileged && !entry.securityContext?.privileged
    ? ["securityContext.privileged: is not permitted"]
    : [];

const addedCapabilities: ContainerCheck = ({ securityContext }, { addedCapabilities }) =>
  (securityContext?.capabilities?.add ?? [])
    .filter((name) => !addedCapabilities.has(addedCapability(name)) && !addedCapabilities.has("ALL"))
    .map((name) => `securityContext.capabilities.add: ${printable(name)} is not listed`);

const droppedCapabilities: ContainerCheck = (container, { entry }) =>
  keptBy(container, entry.securityContext?.capabilities?.drop).map(
    (name) => `securityContext.capabilities.drop: ${printable(name)} must be dropped`,
  );

const appArmor: ContainerCheck = (container, rule, { workload }) => {
  const profile = appArmorOf(workload, container);
  if (rule.appArmor === "Unconfined" || rule.appArmor === profile) return [];
  return [`securityContext.appArmorProfile: is ${printable(profile)}, not ${printable(rule.appArmor)}`];
};

const mounts: ContainerCheck = ({ volumeMounts = [] }, rule) =>
  collect(volumeMounts, (mount) => mountDifference(mount, rule));

const devices: ContainerCheck = ({ volumeDevices = [] }, rule) =>
  volumeDevices
    .filter((device) => !listsDevice(rule, device))
    .map(({ name, devicePath }) => `volumeDevices: ${printable(name)} at ${printable(devicePath)} is not listed`);

const limits: ContainerCheck = (container, { entry }, { needs, allowlist }) =>
  collect(needs, ({ exemption, containers }) => {
    const permitted = allowlist.terms.limits.get(exemption);
    if (!permitted || permitted.has(entry.name) || !containers?.has(container)) return undefined;
    return `securityContext: ${annotation.limits} does not list ${printable(entry.name)} for ${exemption}`;
  });

/** The checks that most often fail come first. */
const checks = [
  image,
  command,
  privileged,
  addedCapabilities,
  droppedCapabilities,
  args,
  env,
  envFrom,
  handlers,
  appArmor,
  mounts,
  devices,
  limits,
];

function checksFor({ moreChecks }: Comparison): readonly ContainerCheck[] {
  return moreChecks ? [...checks, ...moreChecks] : checks;
}

export function containerMatches(container: Container, rule: ContainerRule, comparison: Comparison): boolean {
  return checksFor(comparison).every((check) => check(container, rule, comparison).length === 0);
}

export function containerDifferences(container: Container, rule: ContainerRule, comparison: Comparison): string[] {
  const differences: string[] = [];
  for (const check of checksFor(comparison))
    for (const difference of check(container, rule, comparison)) differences.push(difference);
  return differences;
}

/** Those of `capabilities` that a container does not drop. */
export function keptBy({ securityContext }: Container, capabilities: readonly string[] = []): string[] {
  if (capabilities.length === 0) return [];
  const dropped = new Set(securityContext?.capabilities?.drop?.map(droppedCapability));
  return dropped.has("ALL") ? [] : capabilities.filter((name) => !dropped.has(droppedCapability(name)));
}

function inOrder(words: readonly string[], matchers: readonly Matcher[]): boolean {
  return words.length === matchers.length && words.every((word, at) => matchers[at]?.test(word));
}

export function listsDevice(
  { entry, deviceNames }: ContainerRule,
  device: { name: string; devicePath: string },
): boolean {
  return deviceNames.some(
    (name, at) => name.test(device.name) && entry.volumeDevices?.[at]?.devicePath === device.devicePath,
  );
}

function commandDifference(
  field: string,
  actual: string[],
  listed: string[] = [],
  matchers: readonly Matcher[],
  workload: Workload,
): string {
  const show = (words: string[]) =>
    words.length > 0 ? printable(JSON.stringify(redactorOf(workload).arguments(words))) : "none";
  if (show(actual) !== show(listed)) return `${field}: is ${show(actual)}, but the allowlist has ${show(listed)}`;
  const position = [...actual, undefined].findIndex((word, at) => word === undefined || !matchers[at]?.test(word));
  return `${field}: item ${position + 1} differs from the allowlist's`;
}

export function mountDifference(mount: VolumeMount, { entry, mountNames }: ContainerRule): string | undefined {
  let listed: { subPath?: string } | undefined;
  let hasSubPath = false;
  let position = 0;
  for (const it of entry.volumeMounts ?? []) {
    const name = mountNames[position++];
    if (it.mountPath !== mount.mountPath || !name?.test(mount.name)) continue;
    listed ??= it;
    if (it.subPath && (it.subPath !== mount.subPath || mount.subPathExpr)) continue;
    if (!it.readOnly || mount.readOnly) return undefined;
    hasSubPath = true;
  }

  const what = `volumeMounts: ${printable(mount.name)} at ${printable(mount.mountPath)}`;
  if (!listed) return `${what} is not listed`;
  return hasSubPath ? `${what} must be read-only` : `${what} must have subPath ${printable(listed.subPath ?? "")}`;
}
