import { posix } from "node:path";
import type { CdiSpec, Edits } from "../../schemas/documents/cdi.ts";
import type { FieldError } from "../../schemas/problem.ts";
import { FieldErrors } from "../documents/problems.ts";
import { printable } from "../text/printable.ts";
import { editsIn } from "./versions.ts";

/** Character devices, by major: the minors that are dangerous, or none for all of them. */
const dangers = new Map([
  [1, { minors: [1, 2, 4], opens: "the host's memory" }],
  [21, { minors: undefined, opens: "whole disks, by SCSI commands" }],
  [162, { minors: undefined, opens: "whole disks" }],
]);
const disks =
  /^\/dev\/([shv]d[a-z]|xvd[a-z]|nvme\d|mmcblk\d|dm-\d|md\d|root$|loop\d|[rn]bd\d|sg\d|mapper\/(?!control$)|disk\/)/;
const systemFolders = /^\/((dev|proc|sys|etc|run|var|var\/run|var\/lib|root|usr|opt)\/?)?$/;
const memory = /^\/dev\/(k?mem|port)$/;

/** Finds what is valid, but gives a container the node. */
export function lintSpec(spec: CdiSpec): FieldError[] {
  const errors = new FieldErrors();
  for (const { edits, at } of editsIn(spec)) lintEdits(edits, errors.at(...at));
  return errors.warnings;
}

function lintEdits(
  { deviceCgroupRules = [], deviceNodes = [], mounts = [], hooks = [] }: Edits,
  errors: FieldErrors,
): void {
  const remedy = "A container that has it can take over the node. Narrow it if you can.";
  for (const [position, { type, major, minor }] of deviceCgroupRules.entries()) {
    const [at, opens] = [errors.at("deviceCgroupRules", position), openedBy(type, major, minor)];
    if (opens) at.warn(`it opens ${opens}`, remedy);
    if (minor === undefined) at.at("minor").warn("omitted, so it means every minor", "Write -1 if you mean that.");
  }
  for (const [at, { type, major = 0, minor = 0, path, hostPath }] of deviceNodes.entries()) {
    const file = posix.normalize(hostPath || path);
    const opens =
      openedBy(type, major, minor) ?? (memory.test(file) ? "the host's memory" : disks.test(file) && "a disk");
    if (opens) errors.at("deviceNodes", at).warn(`it opens ${opens}`, remedy);
  }
  for (const [at, { hostPath }] of mounts.entries())
    if (systemFolders.test(posix.normalize(hostPath)))
      errors.at("mounts", at).warn(`it mounts all of the host's ${printable(hostPath)}`, remedy);
  if (hooks.length > 0)
    errors.at("hooks").warn("hooks run on the node as root", "A node takes them only with may.runHooks.");
}

function openedBy(type: string | undefined, major: number, minor = -1): string | undefined {
  if (type === "b") return minor === -1 ? `every disk of the major ${major}` : "a whole disk or a partition";
  const danger = dangers.get(major);
  return minor === -1 || (danger?.minors?.includes(minor) ?? true) ? danger?.opens : undefined;
}
