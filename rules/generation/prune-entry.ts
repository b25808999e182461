import type { AppArmorEntry, ContainerEntry } from "../../schemas/documents/allowlist.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, type EntryList, envFromTypes } from "../allowlist/compiled.ts";
import { isNamePattern, Patterns } from "../allowlist/patterns.ts";
import { collect } from "../collections/lists.ts";
import { isWithin } from "../exact/path.ts";
import { parseImage } from "../images/reference.ts";
import { keptBy, listsDevice, mountDifference } from "../matching/container.ts";
import { imageMatches } from "../matching/image.ts";
import { unique } from "../text/order.ts";
import { profileEntry } from "../workload/app-armor.ts";
import { addedCapability, droppedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { nonEmpty } from "./entries.ts";

interface Surroundings {
  list: EntryList;
  allowlist: Allowlist;
  appArmorOf(container: Container): string | undefined;
}

/** An entry with only what some containers use, all of which match it. */
export function pruneEntry(rule: ContainerRule, containers: Container[], around: Surroundings): ContainerEntry {
  const [{ list }, { pins }] = [around, around.allowlist];
  const all = <T>(itemsOf: (container: Container) => T[] | undefined) => containers.flatMap((it) => itemsOf(it) ?? []);
  const [args, env, envFrom] = [all((it) => it.args), all((it) => it.env), all((it) => it.envFrom)];
  const { lifecycle, livenessProbe, readinessProbe, startupProbe, ...rest } = structuredClone(rule.entry);
  // What is free differs from cluster to cluster, so these containers need not show it.
  const isFree = (...names: string[]) =>
    containers.some(({ name }) => isWithin([list, name, ...names], pins?.free ?? []));

  const entry: ContainerEntry = {
    ...rest,
    image: imageFor(rule, containers),
    args: nonEmpty(rest.args?.filter((_, at) => isFree("args") || args.some((it) => rule.argsInOrder[at]?.test(it)))),
    env: nonEmpty(
      rest.env?.filter(({ name }, at) => isFree("env", name) || env.some((it) => rule.env[at]?.name.test(it.name))),
    ),
    envFrom: nonEmpty(rest.envFrom?.filter((listed) => envFrom.some((it) => namesSource(listed, it)))),
    securityContext: securityContextFor(rule, containers, appArmorFor(rule, containers, around)),
    volumeMounts: nonEmpty(
      mountsFor(
        rule,
        all((it) => it.volumeMounts),
      ),
    ),
    volumeDevices: nonEmpty(
      rest.volumeDevices?.filter((listed, at) => {
        const alone = {
          ...rule,
          entry: { ...rest, volumeDevices: [listed] },
          deviceNames: rule.deviceNames.slice(at, at + 1),
        };
        return all((it) => it.volumeDevices).some((it) => listsDevice(alone, it));
      }),
    ),
  };
  for (const { commandOf, setCommand } of execHandlers) {
    const command = commandOf(rule.entry);
    if (command && containers.some((it) => commandOf(it)?.length)) setCommand(entry, command);
  }
  return entry;
}

/** An entry that names one version, and matches only by its listed digests, takes one of those in its place. */
function imageFor({ entry, image: { literal } }: ContainerRule, containers: Container[]): string | undefined {
  const images = containers.map(({ image }) => parseImage(image));
  if (!literal || (literal.tag ?? literal.digest) === undefined) return entry.image;
  const isNamed = images.some(
    (it) => it.digest === literal.digest || imageMatches(it, { literal, digests: new Set() }, false),
  );
  return isNamed || images.some(({ tag }) => tag && tag === literal.tag)
    ? entry.image
    : `${literal.repository}@${images[0]?.digest}`;
}

type Source = NonNullable<ContainerEntry["envFrom"]>[number];

function namesSource(listed: Source, used: Source): boolean {
  return envFromTypes.some((type) => {
    const [text, name] = [listed[type]?.name, used[type]?.name];
    return (
      text !== undefined && name !== undefined && new Patterns().matcher(text, undefined, isNamePattern).test(name)
    );
  });
}

function mountsFor(
  rule: ContainerRule,
  mounts: NonNullable<Container["volumeMounts"]>,
): ContainerEntry["volumeMounts"] {
  const { entry, mountNames } = rule;
  return collect([...(entry.volumeMounts?.entries() ?? [])], ([at, listed]) => {
    const alone = { ...rule, entry: { ...entry, volumeMounts: [listed] }, mountNames: mountNames.slice(at, at + 1) };
    const used = mounts.filter((it) => mountDifference(it, alone) === undefined);
    if (used.length === 0) return undefined;
    return used.every(({ readOnly }) => readOnly) ? { ...listed, readOnly: true } : listed;
  });
}

/** `Unconfined` admits any profile, so it gives way to the one that all of them have. */
function appArmorFor(rule: ContainerRule, containers: Container[], around: Surroundings): AppArmorEntry | undefined {
  const [profile, ...others] = unique(containers.map(around.appArmorOf));
  if (profile === undefined || profile === rule.appArmor || others.length > 0)
    return rule.entry.securityContext?.appArmorProfile;
  const inherited = around.allowlist.document.matchingCriteria.securityContext?.appArmorProfile;
  return profileEntry(profile) ?? (inherited && { type: "RuntimeDefault" });
}

function securityContextFor(
  { entry }: ContainerRule,
  containers: Container[],
  appArmorProfile: AppArmorEntry | undefined,
): ContainerEntry["securityContext"] {
  const { privileged, capabilities } = entry.securityContext ?? {};
  const contexts = containers.map(({ securityContext }) => securityContext);
  const used = contexts.flatMap((it) => it?.capabilities?.add ?? []);
  const add = capabilities?.add?.some((name) => addedCapability(name) === "ALL")
    ? unique(used)
    : capabilities?.add?.filter((name) => used.map(addedCapability).includes(addedCapability(name)));
  const listed = capabilities?.drop ?? [];
  const alsoDropped = unique(contexts.flatMap((it) => it?.capabilities?.drop ?? [])).filter(
    (name) =>
      !listed.map(droppedCapability).some((it) => it === "ALL" || it === droppedCapability(name)) &&
      containers.every((it) => keptBy(it, [name]).length === 0),
  );
  const drop = [...listed, ...alsoDropped];
  const context = {
    privileged: privileged && (contexts.some((it) => it?.privileged) || undefined),
    capabilities: add?.length || drop.length > 0 ? { add: nonEmpty(add), drop: nonEmpty(drop) } : undefined,
    appArmorProfile,
  };
  return Object.values(context).some((it) => it !== undefined) ? context : undefined;
}
