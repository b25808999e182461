import { hashOf } from "../exact/compare.ts";
import type { PathPattern } from "../exact/path.ts";
import { SubstringIndex } from "./substring-index.ts";

/** Takes what one allowlist admits. It may be told of more than is admitted, and never of less. */
export interface AdmittedValues {
  value(path: readonly string[], value: string): void;
  /** The text that has this SHA-256. */
  hash(path: readonly string[], sha256: string): void;
  /** Any text that contains this. */
  containing(path: readonly string[], text: string): void;
  /** Anything at or below a path. */
  anything(path: PathPattern): void;
}

/** What a pod has in one field. An allowlist that matches admits the value, or another spelling of it. */
export interface PodField {
  path: readonly string[];
  value: string;
  aliases?: readonly string[];
}

/** Rising numbers, each of which stands for an allowlist. */
type Positions = number[];

class Node {
  children?: Map<string | undefined, Node>;
  values?: Map<string, Positions>;
  hashes?: Map<string, Positions>;
  texts?: SubstringIndex<Positions>;
  byText?: Map<string, Positions>;
  anything?: Positions;
  /** What is free further down can change which fields or items there are here. */
  anythingBelow?: Positions;
}

/** Finds the allowlists that admit each of a pod's fields, without a look at the others. */
export class FieldIndex {
  readonly #root = new Node();

  adding(position: number): AdmittedValues {
    const addTo = (lists: Map<string, Positions>, key: string) => lists.set(key, inserted(lists.get(key), position));
    return {
      value: (path, value) => {
        const node = path.reduce(childOf, this.#root);
        node.values = addTo(node.values ?? new Map(), value);
      },
      hash: (path, sha256) => {
        const node = path.reduce(childOf, this.#root);
        node.hashes = addTo(node.hashes ?? new Map(), sha256);
      },
      containing: (path, text) => {
        const node = path.reduce(childOf, this.#root);
        const isNew = !node.byText?.has(text);
        node.byText = addTo(node.byText ?? new Map(), text);
        node.texts ??= new SubstringIndex();
        if (isNew) node.texts.add(text, node.byText.get(text) ?? []);
      },
      anything: (path) => {
        let node = this.#root;
        for (const name of path) {
          node.anythingBelow = inserted(node.anythingBelow, position);
          node = childOf(node, name);
        }
        node.anything = inserted(node.anything, position);
      },
    };
  }

  /** Returns what gives the first position from a given one that admits every field, or infinity. There must be a field. */
  search(fields: readonly PodField[]): (from: number) => number {
    const size = (lists: Positions[]) => lists.reduce((total, list) => total + list.length, 0);
    const rarestFirst = fields.map((field) => this.#admitting(field)).sort((a, b) => size(a) - size(b));
    return (from) => {
      let position = from;
      for (let agreed = 0; agreed < rarestFirst.length && position < Number.POSITIVE_INFINITY; ) {
        const next = firstIn(rarestFirst[agreed] ?? [], position);
        agreed = next === position || agreed === 0 ? agreed + 1 : 0;
        position = next;
      }
      return position;
    };
  }

  #admitting({ path, value, aliases = [] }: PodField): Positions[] {
    const found: (Positions | undefined)[] = [];
    const visit = (node: Node | undefined, depth: number) => {
      if (!node) return;
      found.push(node.anything);
      if (depth < path.length) {
        visit(node.children?.get(path[depth]), depth + 1);
        visit(node.children?.get(undefined), depth + 1);
        return;
      }
      found.push(node.anythingBelow, node.hashes?.get(hashOf(value).sha256), ...(node.texts?.find(value).flat() ?? []));
      for (const spelling of [value, ...aliases]) found.push(node.values?.get(spelling));
    };
    visit(this.#root, 0);
    return found.filter((list) => list !== undefined);
  }
}

function childOf(node: Node, name: string | undefined): Node {
  node.children ??= new Map();
  const known = node.children.get(name);
  if (known) return known;
  const child = new Node();
  node.children.set(name, child);
  return child;
}

function inserted(positions: Positions | undefined, position: number): Positions {
  if (!positions) return [position];
  if (position > (positions.at(-1) ?? -1)) positions.push(position);
  else {
    const at = placeOf(positions, position);
    if (positions[at] !== position) positions.splice(at, 0, position);
  }
  return positions;
}

function firstIn(lists: Positions[], from: number): number {
  let first = Number.POSITIVE_INFINITY;
  for (const list of lists) first = Math.min(first, list[placeOf(list, from)] ?? first);
  return first;
}

/** Where a position is, or would go. */
function placeOf(positions: Positions, position: number): number {
  let [low, high] = [0, positions.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((positions[middle] ?? 0) < position) low = middle + 1;
    else high = middle;
  }
  return low;
}
