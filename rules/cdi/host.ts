import type { Edit, Edits } from "../../schemas/documents/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { printable } from "../text/printable.ts";

interface HostNode {
  type: "b" | "c" | "p";
  major: number;
  minor: number;
  fileMode: number;
}

/** What edits need to know of the machine on which the container will run. */
export interface Host {
  nodeAt(path: string): HostNode | undefined;
  has(path: string): boolean;
  /** True if it cannot tell. */
  hasDriver(type: "b" | "c", major: number): boolean;
}

/** A node's missing type and numbers come from the host. Throws `invalid` if they cannot. */
export function withHostDefaults(
  { path, hostPath, type, major = 0, minor = 0, fileMode }: Edit<"deviceNodes">,
  host: Host,
) {
  const [file, found] = [printable(hostPath || path, 1024), host.nodeAt(hostPath || path)];
  const mode = fileMode ?? found?.fileMode;
  if (type && (major > 0 || type === "p")) return { path, type, major, minor, fileMode: mode };
  if (!found)
    throw new HallpassError(
      "invalid",
      `The host has no device at ${file}. Correct the path, or give its type and numbers.`,
    );
  if (type && type.replace("u", "c") !== found.type)
    throw new HallpassError(
      "invalid",
      `${file} has the type ${found.type} on the host, and ${type} in its spec. Correct the spec.`,
    );
  return {
    path,
    type: found.type,
    ...(major > 0 ? { major, minor } : { major: found.major, minor: found.minor }),
    fileMode: mode,
  };
}

/** Where some edits and the host disagree, though the edits can be made. */
export function* mismatches(
  { deviceNodes = [], deviceCgroupRules = [], mounts = [] }: Edits,
  host: Host,
): Iterable<string> {
  const numbers = ({ type, major, minor }: { type: string; major: number; minor: number }) =>
    `${type} ${major}:${minor}`;
  for (const node of deviceNodes) {
    const [file, wanted] = [node.hostPath || node.path, numbers(withHostDefaults(node, host))];
    const found = host.nodeAt(file);
    if (found ? numbers(found) !== wanted : node.type !== "p")
      yield `${printable(file, 1024)} is ${wanted} in its spec, and ${found ? numbers(found) : "absent"} on the host`;
  }
  for (const { type, major } of deviceCgroupRules)
    if (!host.hasDriver(type, major)) yield `no driver on the host has the major ${type} ${major}`;
  for (const { hostPath } of mounts)
    if (hostPath.startsWith("/") && !host.has(hostPath)) yield `the host has no ${printable(hostPath, 1024)} to mount`;
}
