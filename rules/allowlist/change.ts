import type { FileRef } from "../../schemas/records/catalog.ts";
import { fileId } from "../catalog/paths.ts";
import { append } from "../collections/lists.ts";
import { unique } from "../text/order.ts";
import type { Allowlist } from "./compiled.ts";

export interface InstalledAllowlist {
  allowlist: Allowlist;
  /** The file in a source that it came from, if its view says. */
  origin: FileRef | undefined;
}

/** An allowlist in a file that is not uploaded yet. */
interface ProposedAllowlist {
  path: string;
  allowlist: Allowlist;
}

/** What the upload of one file would do. */
export interface UploadEffect {
  path: string;
  /** Whether it has the name of no installed allowlist. */
  isNew: boolean;
  /** The installed files whose allowlists' names it has, each with those that no proposed file has. */
  replaces: { file: string; drops: string[] }[];
}

interface Change {
  effects: UploadEffect[];
  /** What the cluster would have afterwards. */
  allowlists: Allowlist[];
}

/** A name belongs to one file, so a file that has an installed name can only be a new version of that name's file. */
export function changeOf(installed: readonly InstalledAllowlist[], proposed: readonly ProposedAllowlist[]): Change {
  const fileOf = new Map(installed.map(({ allowlist, origin }) => [allowlist.name, origin && fileId(origin)]));
  const proposedNames = new Set(proposed.map(({ allowlist }) => allowlist.name));
  const others = installed.map(({ allowlist }) => allowlist).filter(({ name }) => !proposedNames.has(name));
  const leftIn = new Map<string | undefined, string[]>();
  for (const { name } of others) append(leftIn, fileOf.get(name), name);

  const uploads = new Map<string, string[]>();
  for (const { path, allowlist } of proposed) append(uploads, path, allowlist.name);
  const effects = [...uploads].map(([path, names]): UploadEffect => {
    const files = unique(names.flatMap((name) => fileOf.get(name) ?? []));
    const replaces = files.map((file) => ({ file, drops: leftIn.get(file) ?? [] }));
    return { path, isNew: !names.some((name) => fileOf.has(name)), replaces };
  });
  const dropped = new Set(effects.flatMap(({ replaces }) => replaces.flatMap(({ drops }) => drops)));
  const kept = others.filter(({ name }) => !dropped.has(name));
  return { effects, allowlists: [...proposed.map(({ allowlist }) => allowlist), ...kept] };
}
