import { hash } from "node:crypto";
import { closeSync, constants, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { basename } from "node:path";
import { type CgroupPlace, placeOfPath, placeOfProcess } from "../../../rules/nodes/cgroup.ts";
import { codeOf } from "../../../schemas/errors.ts";
import { KiB } from "../../../schemas/limits.ts";

/** A process, and where it was when it was listed. */
export interface Listed {
  pid: string;
  place: CgroupPlace;
}

/** Every process that the agent may know of. With a root, nothing outside that cgroup is read at all. */
export function listProcesses(root: string | undefined): Iterable<Listed> {
  return root === undefined ? everywhere() : below(root, basename(root));
}

function* everywhere(): Iterable<Listed> {
  for (const pid of readdirSync("/proc")) {
    const text = /^\d+$/.test(pid) && unlessGone(() => readSmall(`/proc/${pid}/cgroup`));
    if (text) yield { pid, place: placeOfProcess(text) };
  }
}

/** A workload can nest cgroups deeper than a path may be long, which hides only its own processes. */
function* below(root: string, name: string): Iterable<Listed> {
  for (const folders = [""]; folders.length > 0; ) {
    const folder = folders.pop();
    const place = placeOfPath(`/${name}${folder}`);
    const pids = unlessGone(() => readFileSync(`${root}${folder}/cgroup.procs`, "latin1"))?.split("\n") ?? [];
    // One in another process namespace is listed as 0.
    for (const pid of pids) if (Number(pid) > 0) yield { pid, place };
    for (const child of unlessGone(() => readdirSync(root + folder, { withFileTypes: true })) ?? []) {
      if (child.isDirectory()) folders.push(`${folder}/${child.name}`);
    }
  }
}

/**
 * Lends the path of a process's executable, if the process is still in its container. The path goes through a handle on
 * that one process, so it cannot come to mean another that is given the same id.
 */
export async function withExecutable<T>(
  { pid, place }: Listed,
  use: (path: string) => Promise<T>,
): Promise<T | undefined> {
  const handle = unlessGone(() => openSync(`/proc/${pid}`, constants.O_RDONLY | constants.O_DIRECTORY));
  if (handle === undefined) return undefined;
  try {
    const text = unlessGone(() => readSmall(`/proc/self/fd/${handle}/cgroup`));
    return place.container && text?.includes(place.container) ? await use(`/proc/self/fd/${handle}/exe`) : undefined;
  } finally {
    closeSync(handle);
  }
}

/** It changes when the process runs another program, since the kernel lays that out afresh. Nothing, if it cannot be had. */
export function fingerprintOf({ pid, place }: Listed): string | undefined {
  try {
    const layout = readSmall(`/proc/${pid}/auxv`);
    return layout ? hash("sha1", `${pid} ${place.container} ${layout}`, "base64") : undefined;
  } catch {
    return undefined;
  }
}

const buffer = Buffer.alloc(64 * KiB);

/** One read, where `readFileSync` would make three calls and a buffer. */
function readSmall(path: string): string {
  const file = openSync(path, "r");
  try {
    return buffer.toString("latin1", 0, readSync(file, buffer));
  } finally {
    closeSync(file);
  }
}

export function hasGone(error: unknown): boolean {
  return ["ENOENT", "ESRCH", "ENODEV"].some((code) => code === codeOf(error));
}

/** A threaded cgroup has no list of processes. */
function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasGone(error) || ["ENAMETOOLONG", "EOPNOTSUPP", "ENOTSUP"].some((code) => code === codeOf(error)))
      return undefined;
    throw error;
  }
}
