import type {
  ContainerEntry,
  MatchingCriteria,
  VolumeEntry,
  WorkloadAllowlist,
} from "../../schemas/documents/allowlist.ts";
import type { GrantReview } from "../../schemas/output/review.ts";
import { type Allowlist, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { capabilities } from "../constraints/capabilities.ts";
import { hostPath } from "../constraints/host-path.ts";
import { privilege } from "../constraints/privilege.ts";
import { nonEmpty } from "../generation/entries.ts";
import { addedCapability } from "../workload/capabilities.ts";

/** How one entry is to be narrowed. Only what is known to be unused goes. */
export interface Narrowing {
  /** The only capabilities that it is to have, in place of `privileged` or `ALL`. */
  only?: string[];
  unusedCapabilities: string[];
  /** These two by `mountPath`. */
  readOnly: string[];
  unusedMounts: string[];
}

export function narrowingOf(grants: readonly GrantReview[]): Narrowing {
  const named = (kind: GrantReview["kind"], use: GrantReview["use"], isWanted = (_: GrantReview) => true) =>
    grants.filter((it) => it.kind === kind && it.use === use && isWanted(it)).map(({ name }) => name);
  const isListed = ({ granted }: GrantReview) => granted === "yes";
  const privileged = grants.find(({ kind }) => kind === "privileged");
  const wholesale = grants.findLast((it) => it.kind === "capability" && !isListed(it));
  // A capability that someone listed by name, and that the kernel asked about, stays.
  const only = [...named("capability", "used"), ...named("capability", "probed", isListed)].sort();
  return {
    only: (privileged ?? wholesale)?.use === "unused" ? only : undefined,
    unusedCapabilities: privileged ? [] : named("capability", "unused", isListed),
    readOnly: named("mount", "read"),
    unusedMounts: named("mount", "unused"),
  };
}

export function describeNarrowing({ only, unusedCapabilities, readOnly, unusedMounts }: Narrowing): string[] {
  return [
    ...(only
      ? [`has ${only.length > 0 ? `only ${only.join(", ")}` : "no capability"}, and is not privileged`]
      : unusedCapabilities.map((name) => `loses ${name}`)),
    ...readOnly.map((path) => `mounts ${path} read-only`),
    ...unusedMounts.map((path) => `loses the mount ${path}`),
  ];
}

export function narrowEntry(
  entry: ContainerEntry,
  { only, unusedCapabilities, readOnly, unusedMounts }: Narrowing,
): ContainerEntry {
  const { privileged, capabilities, ...rest } = entry.securityContext ?? {};
  const kept = capabilities && {
    ...capabilities,
    add: nonEmpty(capabilities.add?.filter((it) => !unusedCapabilities.includes(addedCapability(it)))),
  };
  const securityContext = only
    ? { ...rest, capabilities: { add: nonEmpty(only), drop: ["ALL"] } }
    : { ...rest, privileged, capabilities: kept };
  const mounts = entry.volumeMounts?.filter(({ mountPath }) => !unusedMounts.includes(mountPath));
  return {
    ...entry,
    securityContext: entry.securityContext && securityContext,
    volumeMounts: nonEmpty(mounts?.map((it) => (readOnly.includes(it.mountPath) ? { ...it, readOnly: true } : it))),
  };
}

/** The document with those entries, less the host paths and exemptions that only the old ones had a use for. */
export function withEntries(
  allowlist: Allowlist,
  entries: Pick<MatchingCriteria, EntryList>,
  stillMounted: ReadonlySet<string>,
): WorkloadAllowlist {
  const { document, terms } = allowlist;
  const entriesOf = (criteria: Pick<MatchingCriteria, EntryList>) => entryLists.flatMap((list) => criteria[list] ?? []);
  const volumesOf = (all: ContainerEntry[]) =>
    all.flatMap((it) => [...(it.volumeMounts ?? []), ...(it.volumeDevices ?? [])]).map(({ name }) => name);
  const [before, after] = [entriesOf(document.matchingCriteria), entriesOf(entries)];
  // Where names can be patterns, no name is sure to be of one volume alone.
  const isDropped = ({ name, hostPath }: VolumeEntry) =>
    hostPath &&
    !terms.patterns &&
    volumesOf(before).includes(name) &&
    !volumesOf(after).includes(name) &&
    !stillMounted.has(name);
  const volumes = document.matchingCriteria.volumes?.filter((it) => !isDropped(it));

  const exemptions = new Set(document.exemptions);
  if (!after.some(({ securityContext }) => securityContext?.privileged)) exemptions.delete(privilege.exemption);
  if (!volumes?.some((it) => it.hostPath)) exemptions.delete(hostPath.exemption);
  const isReplaced = ({ securityContext: now }: ContainerEntry, at: number) =>
    before[at]?.securityContext?.privileged && !now?.privileged && now?.capabilities?.add;
  if (after.some(isReplaced)) exemptions.add(capabilities.exemption);
  return {
    ...document,
    exemptions: nonEmpty([...exemptions]),
    matchingCriteria: { ...document.matchingCriteria, ...entries, volumes: nonEmpty(volumes) },
  };
}
