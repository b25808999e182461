import { posix } from "node:path";
import type { CdiSpec, Edits } from "../../schemas/documents/cdi.ts";
import type { FieldError } from "../../schemas/problem.ts";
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
  return editsIn(spec).flatMap(({ edits, at }) =>
    [...lintEdits(edits)].map((fieldError) => ({ ...fieldError, path: [...at, ...fieldError.path] })),
  );
}

function* lintEdits({
  deviceCgroupRules = [],
  deviceNodes = [],
  mounts = [],
  hooks = [],
}: Edits): Iterable<FieldError> {
  const remedy = "A container that has it can take over the node. Narrow it if you can.";
  for (const [at, { type, major, minor }] of deviceCgroupRules.entries()) {
    const [path, opens] = [["deviceCgroupRules", at], openedBy(type, major, minor)];
    if (opens) yield { path, message: `it opens ${opens}`, remedy };
    if (minor === undefined)
      yield {
        path: [...path, "minor"],
        message: "omitted, so it means every minor",
        remedy: "Write -1 if you mean that.",
      };
  }
  for (const [at, { type, major = 0, minor = 0, path, hostPath }] of deviceNodes.entries()) {
    const file = posix.normalize(hostPath || path);
    const opens =
      openedBy(type, major, minor) ?? (memory.test(file) ? "the host's memory" : disks.test(file) && "a disk");
    if (opens) yield { path: ["deviceNodes", at], message: `it opens ${opens}`, remedy };
  }
  for (const [at, { hostPath }] of mounts.entries())
    if (systemFolders.test(posix.normalize(hostPath)))
      yield { path: ["mounts", at], message: `it mounts all of the host's ${printable(hostPath)}`, remedy };
  if (hooks.length > 0)
    yield {
      path: ["hooks"],
      message: "hooks run on the node as root",
      remedy: "A node takes them only with may.runHooks.",
    };
}

function openedBy(type: string | undefined, major: number, minor = -1): string | undefined {
  if (type === "b") return minor === -1 ? `every disk of the major ${major}` : "a whole disk or a partition";
  const danger = dangers.get(major);
  return minor === -1 || (danger?.minors?.includes(minor) ?? true) ? danger?.opens : undefined;
}
