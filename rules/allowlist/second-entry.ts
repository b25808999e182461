/** Digests are listed by an entry's name, so a second entry for a container that has some takes a name of its own. */
export const secondEntrySuffix = "-new";

/** The container that an entry was written for. */
export function containerNameOf(entryName: string): string {
  let name = entryName;
  while (name.endsWith(secondEntrySuffix)) name = name.slice(0, -secondEntrySuffix.length);
  return name;
}
