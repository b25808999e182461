import type { ContainerEntry } from "../../schemas/documents/allowlist.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { ContainerRule } from "../allowlist/compiled.ts";
import { matchingOnly, Patterns } from "../allowlist/patterns.ts";
import { areSame } from "../collections/lists.ts";
import { type Comparison, containerDifferences, keptBy, listsDevice, mountDifference } from "../matching/container.ts";
import { unique } from "../text/order.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { nonEmpty } from "./entries.ts";

/**
 * Whether adding to an entry could make it admit a container. An entry holds one image, one command and one profile,
 * so a container that differs in those needs another entry; so does one that differs in what `strict` fixes.
 */
export function canWiden(container: Container, rule: ContainerRule, comparison: Comparison): boolean {
  const fixed = ["image", "command", "securityContext.appArmorProfile"];
  if (comparison.allowlist.terms.strict) fixed.push("args", "env");
  for (const { field, commandOf } of execHandlers) if (nonEmpty(commandOf(rule.entry))) fixed.push(field);
  const differences = containerDifferences(container, rule, comparison);
  return !differences.some((difference) => fixed.some((field) => difference.startsWith(`${field}:`)));
}

/** An entry that admits all that it did, and the container too. `fresh` is the one that the container would get alone. */
export function widenEntry(container: Container, rule: ContainerRule, fresh: ContainerEntry): ContainerEntry {
  const { args = [], env = [], volumeMounts = [] } = container;
  const entry = structuredClone(rule.entry);
  const newNames = unique(env.map(({ name }) => name)).filter((name) => !rule.envNames.test(name));
  const newArgs = args.filter((arg) => !rule.args.test(arg));
  const isWanted = (listed: string) => newArgs.some((arg) => new Patterns().matcher(listed).test(arg));

  entry.args = appended(entry.args, unique(fresh.args ?? []).filter(isWanted));
  entry.env = appended(
    entry.env,
    newNames.map((name) => ({ name: matchingOnly(name) })),
  );
  entry.envFrom = appended(
    entry.envFrom,
    (fresh.envFrom ?? []).filter(({ configMapRef, secretRef }) =>
      configMapRef
        ? !rule.envFrom.configMapRef.test(configMapRef.name ?? "")
        : !rule.envFrom.secretRef.test(secretRef?.name ?? ""),
    ),
  );
  entry.volumeDevices = appended(
    entry.volumeDevices,
    (fresh.volumeDevices ?? []).filter((device) => !listsDevice(rule, device)),
  );
  const isUnlisted = (_: unknown, at: number) => volumeMounts[at] && mountDifference(volumeMounts[at], rule);
  for (const mount of fresh.volumeMounts?.filter(isUnlisted) ?? []) {
    const listed = entry.volumeMounts?.find(
      ({ name, mountPath, subPath }) =>
        name === mount.name && mountPath === mount.mountPath && (subPath || undefined) === mount.subPath,
    );
    if (listed) listed.readOnly = undefined;
    else entry.volumeMounts = appended(entry.volumeMounts, [mount]);
  }
  for (const { commandOf, setCommand } of execHandlers) {
    const command = nonEmpty(commandOf(rule.entry)) ?? commandOf(fresh);
    if (command) setCommand(entry, command);
  }
  widenSecurityContext(entry, container, rule);
  return entry;
}

function widenSecurityContext(entry: ContainerEntry, container: Container, { addedCapabilities }: ContainerRule): void {
  const { privileged, capabilities } = container.securityContext ?? {};
  if (privileged) entry.securityContext = { ...entry.securityContext, privileged };

  const { add, drop } = entry.securityContext?.capabilities ?? {};
  const added = addedCapabilities.has("ALL")
    ? []
    : (capabilities?.add ?? []).filter((name) => !addedCapabilities.has(addedCapability(name)));
  const kept = new Set(keptBy(container, drop));
  // A pod that drops ALL drops whatever the container does, so its list can take ALL's place.
  const stillDropped = drop?.flatMap((name) =>
    !kept.has(name) ? name : name.toUpperCase() === "ALL" ? (capabilities?.drop ?? []) : [],
  );
  if (added.length === 0 && areSame(stillDropped ?? [], drop ?? [])) return;
  entry.securityContext = {
    ...entry.securityContext,
    capabilities: { add: appended(add, unique(added)), drop: nonEmpty(stillDropped) },
  };
}

export function appended<T>(items: T[] | undefined, more: T[]): T[] | undefined {
  return more.length > 0 ? [...(items ?? []), ...more] : items;
}
