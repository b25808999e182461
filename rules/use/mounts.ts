import { posix } from "node:path";
import type { Access, Totals, UseAssignment } from "../../schemas/records/use.ts";

/** A mount that a container has touched, by its path from the container's root. */
export interface TouchedMount extends Access {
  path: string;
}

/** The kernel keeps this much of a path. */
const pathKept = 255;
/** In many images these are links, which the runtime follows before it mounts. */
const links = new Map([
  ["/var/run", "/run"],
  ["/var/lock", "/run/lock"],
  ...["/bin", "/sbin", "/lib", "/lib64"].map((it) => [it, `/usr${it}`] as const),
]);
/** What every container is given. */
const usual = [
  "/proc",
  "/sys",
  "/dev",
  "/etc/hosts",
  "/etc/hostname",
  "/etc/resolv.conf",
  "/run/secrets/kubernetes.io",
  "/var/run/secrets/kubernetes.io",
];

/** Credits each touch to every host mount that it is within. To credit too many can only keep a mount in a proposal. */
export function creditMounts(
  touched: readonly TouchedMount[],
  { hostMounts, otherMounts }: Pick<UseAssignment["pods"][number], "hostMounts" | "otherMounts">,
): Pick<Totals, "mounts" | "elsewhere" | "kernelSettings"> {
  const [mounts, elsewhere] = [new Map<string, Access>(), { reads: 0, writes: 0 }];
  let kernelSettings = 0;
  for (const { path, reads, writes } of touched) {
    const holders = hostMounts.filter((it) => isWithin(path, it));
    for (const it of holders)
      mounts.set(it, { reads: reads + (mounts.get(it)?.reads ?? 0), writes: writes + (mounts.get(it)?.writes ?? 0) });
    if (holders.length > 0 || path === "/") continue;
    if (isWithin(path, "/sys")) kernelSettings += writes;
    if ([...otherMounts, ...usual].some((it) => isWithin(path, it))) continue;
    elsewhere.reads += reads;
    elsewhere.writes += writes;
  }
  return { mounts: Object.fromEntries(mounts), elsewhere, kernelSettings };
}

function isWithin(path: string, mountPath: string): boolean {
  const written = posix.join("/", mountPath, "/");
  const followed = [...links].flatMap(([link, target]) =>
    written.startsWith(`${link}/`) ? target + written.slice(link.length) : [],
  );
  return [written, ...followed].some((it) => `${path}/`.startsWith(it.slice(0, pathKept)));
}
