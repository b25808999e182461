import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, entryLists } from "../allowlist/compiled.ts";
import { containerNameOf } from "../allowlist/second-entry.ts";
import { append, collect } from "../collections/lists.ts";
import { constraints, devicesFor } from "../constraints/profiles.ts";
import { itemsAt, textAt } from "../documents/values.ts";
import { canonicalDigest, parseImage } from "../images/reference.ts";
import { type Comparison, containerMatches } from "../matching/container.ts";
import { pairContainers } from "../matching/containers.ts";
import { matchesPins } from "../matching/exact.ts";
import { sourceDifference } from "../matching/volumes.ts";
import { appArmorOf } from "../workload/app-armor.ts";
import { fromContainers, hostNamespaces } from "../workload/workload.ts";
import { nonEmpty } from "./entries.ts";
import { compileGenerated, limitsFor, type TargetWorkload } from "./generate.ts";
import { pin } from "./pinning.ts";
import { pruneEntry } from "./prune-entry.ts";
import { annotate, limitsIn, unmetBy } from "./widen.ts";

/**
 * The allowlists with only what the targets use. It only takes away, and leaves who may use each, where and until when.
 * A webhook adds a sidecar, so manifests that lack one say nothing about it, and its entries stay.
 */
export function pruneAllowlists(allowlists: readonly Allowlist[], targets: readonly TargetWorkload[]): Allowlist[] {
  return collect(allowlists, (allowlist) => {
    const users = targets.filter(
      (it) => (it.isSidecar ?? false) === allowlist.terms.sidecar && unmetBy(allowlist, it).length === 0,
    );
    const [first] = users;
    if (!first) return allowlist.terms.sidecar ? allowlist : undefined;
    return compileGenerated(
      first.workload,
      pruned(
        allowlist,
        users.map((it) => ({ ...it, allowlist })),
      ),
    );
  });
}

function pruned(allowlist: Allowlist, users: Comparison[]): WorkloadAllowlist {
  const document = structuredClone(allowlist.document);
  const criteria = document.matchingCriteria;
  const uses = usesOf(users);
  const seen = new Set([...uses.keys()].map(({ entry }) => containerNameOf(entry.name)));
  const isUnseen = (name = "") => allowlist.terms.sidecar && !seen.has(containerNameOf(name));
  const unseen = [...allowlist.initContainers, ...allowlist.containers].filter(({ entry }) => isUnseen(entry.name));
  const profiles = new Map(
    users.flatMap(({ workload }) => fromContainers(workload.spec, (it) => [[it, appArmorOf(workload, it)] as const])),
  );

  for (const list of entryLists) {
    const entryFor = (rule: ContainerRule) => {
      const containers = uses.get(rule);
      return containers
        ? pruneEntry(rule, containers, { list, allowlist, appArmorOf: (it) => profiles.get(it) })
        : unseen.includes(rule)
          ? rule.entry
          : undefined;
    };
    criteria[list] = nonEmpty(collect(allowlist[list], entryFor));
  }
  const volumes = users.flatMap(({ workload }) => workload.spec.volumes ?? []);
  const unseenMounts = unseen.flatMap((it) => [...it.mountNames, ...it.deviceNames]);
  criteria.volumes = nonEmpty(
    collect(allowlist.volumes.all, (rule) => {
      const isUsed = volumes.some((it) => rule.name.test(it.name) && sourceDifference(it, rule) === undefined);
      return isUsed || unseenMounts.some((it) => it.text === rule.name.text || it.test(rule.name.text))
        ? rule.entry
        : undefined;
    }),
  );
  for (const field of hostNamespaces)
    if (criteria[field] && !users.some(({ workload }) => workload.spec[field])) criteria[field] = undefined;
  pruneDigests(document, uses, isUnseen);
  prunePins(document, allowlist, users, isUnseen);
  if (unseen.length === 0) pruneExemptions(document, allowlist, users, uses);
  restoreNames(document, uses);
  return document;
}

/** A second entry that has outlived the first takes its container's name, and so do its digests and limits. */
function restoreNames(document: WorkloadAllowlist, uses: Uses): void {
  const entries = entryLists.flatMap((list) => document.matchingCriteria[list] ?? []);
  for (const [{ entry }, containers] of uses) {
    const [from, to] = [entry.name, containerNameOf(entry.name)];
    if (containers.some(({ name }) => name !== to) || entries.some(({ name }) => name === to)) continue;
    for (const it of entries) if (it.name === from) it.name = to;
    for (const it of document.containerImageDigests ?? []) if (it.containerName === from) it.containerName = to;
    const limits = document.metadata.annotations?.[annotation.limits];
    if (limits) annotate(document, annotation.limits, limits.replaceAll(JSON.stringify(from), JSON.stringify(to)));
  }
}

type Uses = Map<ContainerRule, Container[]>;

function usesOf(users: Comparison[]): Uses {
  const uses: Uses = new Map();
  for (const user of users) {
    for (const list of entryLists)
      for (const [container, rule] of pairContainers(list, user)) append(uses, rule, container);
    for (const container of user.workload.spec.ephemeralContainers ?? []) {
      const rule = user.allowlist.containers.find((it) => containerMatches(container, it, user));
      if (rule) append(uses, rule, container);
    }
  }
  return uses;
}

/** For a container that is given by its tag, nothing says which of the listed digests is that tag's. */
function pruneDigests(document: WorkloadAllowlist, uses: Uses, isUnseen: (name: string) => boolean): void {
  const lists = collect(document.containerImageDigests, (listed) => {
    const containers = [...uses].flatMap(([{ entry }, containers]) =>
      entry.name === listed.containerName ? containers : [],
    );
    const used = containers.map(({ image }) => parseImage(image).digest);
    if (isUnseen(listed.containerName) || used.includes(undefined)) return listed;
    const imageDigests = listed.imageDigests.filter((it) => used.includes(canonicalDigest(it)));
    return imageDigests.length > 0 ? { ...listed, imageDigests } : undefined;
  });
  document.containerImageDigests = nonEmpty(lists);
}

function prunePins(
  document: WorkloadAllowlist,
  allowlist: Allowlist,
  users: Comparison[],
  isUnseen: (name?: string) => boolean,
): void {
  const { pins } = allowlist;
  const versions = pins?.versions.filter(
    (version) =>
      entryLists.some((list) => itemsAt(version, [list]).some((it) => isUnseen(textAt(it, ["name"])))) ||
      users.some((user) =>
        matchesPins({ ...user, allowlist: { ...allowlist, pins: { ...pins, versions: [version] } } }),
      ),
  );
  if (versions && versions.length !== pins?.versions.length) pin(document, versions);
}

/** Those that no profile has may be for GKE, and stay. */
function pruneExemptions(document: WorkloadAllowlist, { terms }: Allowlist, users: Comparison[], uses: Uses): void {
  const needs = users.flatMap((it) => it.needs);
  document.exemptions = nonEmpty(
    document.exemptions?.filter((it) => !constraints.has(it) || needs.some(({ exemption }) => exemption === it)),
  );

  const devices = users.flatMap((it) => devicesFor(it.needs));
  const members = terms.devices?.members.filter((it) => devices.some((name) => it.test(name)));
  if (members?.length !== terms.devices?.members.length)
    annotate(document, annotation.devices, members?.map(({ text }) => text).join(",") || undefined);

  const entryNameOf = (container: Container) =>
    [...uses].find(([, all]) => all.includes(container))?.[0].entry.name ?? "";
  const wanted = users.map((it) => limitsFor(it.needs, entryNameOf));
  const limits = limitsIn(document);
  const kept = Object.entries(limits).flatMap(([exemption, values]) => {
    const used = values.filter((value) => wanted.some((it) => it[exemption]?.map(String).includes(String(value))));
    // A file that is not exact has some exemptions without listing them, and there no limit would mean any value.
    return terms.exact && !document.exemptions?.includes(exemption) ? [] : [[exemption, used] as const];
  });
  const text = JSON.stringify(Object.fromEntries(kept));
  if (text !== JSON.stringify(limits)) annotate(document, annotation.limits, kept.length > 0 ? text : undefined);
}
