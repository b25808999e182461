import { posix } from "node:path";
import type { Edit, Edits } from "../../schemas/documents/cdi.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { RuntimeSpec } from "../../schemas/messages/runtime-spec.ts";
import { unique } from "../text/order.ts";
import { type Host, mismatches, withHostDefaults } from "./host.ts";

/** Makes the edits in `spec` itself, and returns warnings. If it throws `invalid`, the spec is not to be used. */
export function applyEdits(spec: RuntimeSpec, all: readonly Edits[], host: Host): string[] {
  for (const edits of all) {
    for (const variable of edits.env ?? []) setVariable(spec, variable);
    for (const node of edits.deviceNodes ?? []) addNode(spec, node, host);
    for (const { type, major, minor = -1, permissions } of edits.deviceCgroupRules ?? [])
      allow(spec, { type, major, minor: minor === -1 ? undefined : minor }, permissions);
    for (const mount of edits.mounts ?? []) addMount(spec, mount);
    for (const { hookName, ...hook } of edits.hooks ?? [])
      spec.hooks = { ...spec.hooks, [hookName]: [...(spec.hooks?.[hookName] ?? []), hook] };
    for (const { hostInterfaceName, name } of edits.netDevices ?? [])
      linuxOf(spec).netDevices = { ...spec.linux?.netDevices, [hostInterfaceName]: { name } };
    for (const group of edits.additionalGids ?? []) addGroup(spec, group);
    if (edits.intelRdt) linuxOf(spec).intelRdt = edits.intelRdt;
  }
  // A mount must come after the one that it is inside. Those of one depth keep their order.
  if (all.some(({ mounts }) => mounts?.length))
    spec.mounts?.sort((a, b) => depthOf(a.destination) - depthOf(b.destination));
  return unique(all.flatMap((edits) => [...mismatches(edits, host)]));
}

function setVariable(spec: RuntimeSpec, variable: string): void {
  const [env, start] = [spec.process?.env ?? [], variable.slice(0, variable.indexOf("=") + 1)];
  const replaced = env.map((it) => (it.startsWith(start) ? variable : it));
  spec.process = { ...spec.process, env: replaced.includes(variable) ? replaced : [...env, variable] };
}

/** A node that names no owner belongs to the container's user. */
function addNode(spec: RuntimeSpec, node: Edit<"deviceNodes">, host: Host): void {
  const [linux, user] = [linuxOf(spec), spec.process?.user];
  const device = {
    ...withHostDefaults(node, host),
    uid: node.uid ?? (user?.uid || undefined),
    gid: node.gid ?? (user?.gid || undefined),
  };
  const { type, major, minor } = device;
  linux.devices = [...(linux.devices ?? []).filter(({ path }) => path !== node.path), device];
  if (type === "b" || type === "c") allow(spec, { type, major, minor }, node.permissions);
}

function allow(spec: RuntimeSpec, device: { type: string; major: number; minor?: number }, permissions = ""): void {
  const [linux, access] = [linuxOf(spec), permissions === "none" ? "" : permissions || "rwm"];
  const rule = { allow: true, ...device, access };
  linux.resources = {
    ...linux.resources,
    devices: [...(linux.resources?.devices ?? []), rule],
  };
}

/** In a user namespace, a bind mount's files keep their owners only if it is id-mapped. */
function addMount(spec: RuntimeSpec, { hostPath, containerPath, type, options }: Edit<"mounts">): void {
  const has = (...words: string[]) => words.some((word) => options?.includes(word));
  const isMapped =
    spec.linux?.namespaces?.some((it) => it.type === "user") &&
    (type === "bind" || has("bind", "rbind")) &&
    !has("idmap", "ridmap");
  const mount = {
    source: hostPath,
    destination: containerPath,
    type: type || undefined,
    options: isMapped ? [...(options ?? []), has("rbind") ? "ridmap" : "idmap"] : options,
  };
  spec.mounts = [...(spec.mounts ?? []).filter(({ destination }) => destination !== containerPath), mount];
}

/** Root's group is never added. */
function addGroup(spec: RuntimeSpec, group: number): void {
  const user = spec.process?.user;
  if (group === 0 || user?.additionalGids?.includes(group)) return;
  spec.process = { ...spec.process, user: { ...user, additionalGids: [...(user?.additionalGids ?? []), group] } };
}

function linuxOf(spec: RuntimeSpec): NonNullable<RuntimeSpec["linux"]> {
  if (spec.windows && !spec.linux) throw new HallpassError("invalid", "These edits are only for Linux containers.");
  spec.linux ??= {};
  return spec.linux;
}

function depthOf(path: string): number {
  return posix.normalize(path).split("/").filter(Boolean).length;
}
