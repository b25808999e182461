import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import { eachVersionOf } from "../catalog/candidates.ts";
import { fileId } from "../catalog/paths.ts";
import { append } from "../collections/lists.ts";
import { allowlistNames } from "../sync/content.ts";
import { unique } from "../text/order.ts";

/** A file that is not uploaded yet. */
export interface LocalFile {
  path: string;
  /** Of its allowlists. */
  names: string[];
  /** Where it is to go, if that is known. */
  at?: FileRef;
}

/** What one path of the catalog would hold. */
export interface Placement<File> extends FileRef {
  file: File;
  isNew: boolean;
  /** The allowlists that it has now, and that no local file has. */
  drops: string[];
}

/**
 * Works out which of the catalog's files some local files overwrite. Without `at`, that is each one with which it shares
 * an allowlist's name: a cluster gives a name to one file, but groups may each have a copy in a folder of their own.
 */
export function placementsOf<File extends LocalFile>(
  files: readonly File[],
  entries: readonly Entry[],
): Placement<File>[] {
  const byName = new Map<string, Entry[]>();
  for (const entry of entries) for (const name of namesOf(entry)) append(byName, name, entry);
  const [places, claimants] = [new Map<string, FileRef>(), new Map<string, File[]>()];
  for (const file of files) {
    for (const { source, path } of file.at ? [file.at] : unique(file.names.flatMap((it) => byName.get(it) ?? []))) {
      places.set(fileId({ source, path }), { source, path });
      append(claimants, fileId({ source, path }), file);
    }
  }

  const current = new Map(entries.filter((it) => it.content ?? it.candidates).map((it) => [fileId(it), namesOf(it)]));
  const placed = [...places].flatMap(([id, place]) => {
    const file = chosenFor(place, claimants.get(id) ?? []);
    return file ? { id, place, file } : [];
  });
  const proposed = new Set(placed.flatMap(({ file }) => file.names));
  return placed.map(({ id, place, file }) => ({
    ...place,
    file,
    isNew: !current.has(id),
    drops: (current.get(id) ?? []).filter((name) => !proposed.has(name)),
  }));
}

/** In any version, since some wave has each. */
export function namesOf(entry: Entry): string[] {
  return unique(eachVersionOf(entry).flatMap(allowlistNames));
}

/** A path holds one file: the one that is said to go there, or else the one whose path ends as the catalog's does. */
function chosenFor<File extends LocalFile>(place: FileRef, claimants: File[]): File | undefined {
  const hasPath = ({ path }: File) => `/${path}`.endsWith(`/${place.path}`);
  return claimants.find(({ at }) => at) ?? claimants.find(hasPath) ?? claimants[0];
}
