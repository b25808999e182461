import type { GrantReview } from "../../schemas/output/review.ts";
import type { Allowlist, ContainerRule } from "../allowlist/compiled.ts";
import { collect } from "../collections/lists.ts";
import { unique } from "../text/order.ts";
import { capabilityBits } from "../tracing/constants.ts";
import type { Holder, Observation } from "./observations.ts";

/** What an entry grants, each beside what was seen of its use. Nothing is `unused` or `read` while there is a doubt. */
export function reviewGrants(
  rule: ContainerRule,
  allowlist: Allowlist,
  holders: readonly Holder[],
  seen: Observation,
): GrantReview[] {
  return [
    ...reviewPrivilege(rule, holders, seen),
    ...reviewCapabilities(rule, seen),
    ...reviewMounts(rule, allowlist, holders, seen),
  ];
}

/** It is used only by what no capability could give. */
function reviewPrivilege(
  { entry }: ContainerRule,
  holders: readonly Holder[],
  { totals, doubts }: Observation,
): GrantReview[] {
  if (!entry.securityContext?.privileged) return [];
  const reasons = [
    totals.devices > 0 ? "it opened a device of the host, which a CDI grant could give it" : [],
    totals.kernelSettings > 0 ? "it wrote the kernel's settings, in /sys or /proc" : [],
    totals.mountings > 0 ? "it mounted a file system" : [],
    holders.some(({ container }) => container.mounts.some((it) => it.sharesBack)) ? "it has a Bidirectional mount" : [],
  ].flat();
  const use =
    reasons.length > 0 ? "used" : doubts.capabilities.length + doubts.mounts.length > 0 ? "unknown" : "unused";
  const note = use === "unused" ? "capabilities would do" : reasons.join("; ") || null;
  return [
    {
      kind: "privileged",
      name: "privileged",
      granted: "yes",
      use,
      count: totals.devices + totals.kernelSettings + totals.mountings,
      note,
    },
  ];
}

function reviewCapabilities(
  { entry, addedCapabilities }: ContainerRule,
  { totals, doubts }: Observation,
): GrantReview[] {
  const wholesale = entry.securityContext?.privileged
    ? "by privileged"
    : addedCapabilities.has("ALL")
      ? "by ALL"
      : undefined;
  const seen = wholesale ? [...Object.keys(totals.capabilities), ...Object.keys(totals.probed)] : [];
  const names = unique([...addedCapabilities, ...seen])
    .filter((name) => name !== "ALL")
    .sort();
  const untouched = doubts.capabilities.length > 0 ? "unknown" : "unused";
  const rows = names.map((name): GrantReview => {
    const [used, probed] = [totals.capabilities[name] ?? 0, totals.probed[name] ?? 0];
    const use = used > 0 ? "used" : probed > 0 && untouched === "unused" ? "probed" : untouched;
    return {
      kind: "capability",
      name,
      granted: addedCapabilities.has(name) ? "yes" : (wholesale ?? "yes"),
      use,
      count: used || probed,
      note: null,
    };
  });
  const rest = `${Math.max(0, capabilityBits.size - names.length)} ${names.length > 0 ? "others" : "capabilities"}`;
  return wholesale
    ? [...rows, { kind: "capability", name: rest, granted: wholesale, use: untouched, count: 0, note: null }]
    : rows;
}

function reviewMounts(
  { entry }: ContainerRule,
  allowlist: Allowlist,
  holders: readonly Holder[],
  { totals, doubts }: Observation,
): GrantReview[] {
  const mounts = new Map(Object.entries(totals.mounts));
  const held = holders.flatMap(({ container }) => container.mounts);
  return collect(entry.volumeMounts, ({ name, mountPath, readOnly }): GrantReview | undefined => {
    const there = held.filter((it) => it.mountPath === mountPath);
    const volumes = [name, ...there.map((it) => it.name)].flatMap((it) => allowlist.volumes.named(it));
    const [hostPath] = collect(volumes, (it) => it.entry.hostPath?.path);
    if (hostPath === undefined) return undefined;
    const { reads = 0, writes = 0 } = mounts.get(mountPath) ?? {};
    // Only a host's mounts are counted, and another pod may have something else at this path.
    const isAlwaysHosts =
      volumes.every((it) => it.entry.hostPath) &&
      entry.volumeMounts?.filter((it) => it.mountPath === mountPath).length === 1;
    const isSure =
      doubts.mounts.length === 0 && isAlwaysHosts && totals.mountings === 0 && !there.some((it) => it.sharesBack);
    const mayHaveWritten = !isSure || totals.elsewhere.writes > 0;
    const mayHaveRead = !isSure || totals.elsewhere.reads > 0;
    const ifRead = readOnly ? "used" : mayHaveWritten ? "unknown" : "read";
    const use = writes > 0 ? "used" : reads > 0 ? ifRead : mayHaveRead || mayHaveWritten ? "unknown" : "unused";
    const hint = use === "unknown" && isSure ? ", which it may have reached by another path" : "";
    return {
      kind: "mount",
      name: mountPath,
      granted: readOnly ? "read" : "read and write",
      use,
      count: reads + writes,
      note: `host path ${hostPath}${hint}`,
    };
  });
}
