import type { TreeEntry } from "./output.ts";

type Folder = { parent: Folder | undefined; children: Map<string, Folder | TreeEntry> };

/** A file by one of its names. */
export interface Reached {
  path: string;
  file: TreeEntry;
  /** The links that lead to it. */
  via: TreeEntry[];
}

/** As on Linux. */
const maxLinks = 40;

/**
 * Walks a folder's entries as a file system would. A link that leads out of the folder, nowhere or in a circle is passed
 * over. Folders are yielded as nothing, so that a caller can bound the work: a few links can make very many names.
 */
export function* followLinks(
  entries: TreeEntry[],
  targets: Map<TreeEntry, string>,
  isWanted: (name: string) => boolean,
): Generator<Reached | undefined> {
  function resolve(node: Folder | TreeEntry | undefined, within: Folder, via: TreeEntry[]): typeof node {
    if (!node || "children" in node || !node.isLink) return node;
    const target = targets.get(node);
    if (!target || target.startsWith("/") || via.push(node) > maxLinks) return undefined;
    return target.split("/").reduce<Folder | TreeEntry | undefined>((at, name) => {
      if (!at || !("children" in at)) return undefined;
      if (name === "" || name === ".") return at;
      return name === ".." ? at.parent : resolve(at.children.get(name), at, via);
    }, within);
  }

  const open: { folder: Folder; prefix: string; links: TreeEntry[]; above: Folder[] }[] = [
    { folder: folderOf(entries), prefix: "", links: [], above: [] },
  ];
  for (let next = open.pop(); next; next = open.pop()) {
    const { folder, prefix, links } = next;
    const above = [...next.above, folder];
    for (const [name, child] of folder.children) {
      const via = [...links];
      const node = isWanted(name) ? resolve(child, folder, via) : undefined;
      const isFolder = node && "children" in node;
      if (isFolder && !above.includes(node))
        open.push({ folder: node, prefix: `${prefix}${name}/`, links: via, above });
      yield node && !isFolder ? { path: prefix + name, file: node, via } : undefined;
    }
  }
}

function folderOf(entries: TreeEntry[]): Folder {
  const root: Folder = { parent: undefined, children: new Map() };
  for (const entry of entries) {
    const names = entry.path.split("/");
    const parent = names.slice(0, -1).reduce((parent, name) => {
      const known = parent.children.get(name);
      const folder: Folder = known && "children" in known ? known : { parent, children: new Map() };
      parent.children.set(name, folder);
      return folder;
    }, root);
    parent.children.set(names.at(-1) ?? "", entry);
  }
  return root;
}
