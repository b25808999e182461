const headLength = 4;

/** Finds the values whose key occurs in a text, at a cost that follows the text's length and not the number of keys. */
export class SubstringIndex<T> {
  readonly #values = new Map<string, T[]>();
  /** For the first characters of each key, the lengths of the keys that start so. */
  readonly #lengths = new Map<string, Set<number>>();

  /** A key too short to index counts as occurring in every text. */
  add(key: string, value: T): void {
    if (key.length < headLength) {
      append(this.#values, "", value);
      return;
    }
    append(this.#values, key, value);
    const head = key.slice(0, headLength);
    this.#lengths.set(head, (this.#lengths.get(head) ?? new Set<number>()).add(key.length));
  }

  find(text: string): (readonly T[])[] {
    const found = new Set([this.#values.get("") ?? []]);
    for (let at = 0; this.#lengths.size > 0 && at + headLength <= text.length; at++) {
      for (const length of this.#lengths.get(text.slice(at, at + headLength)) ?? []) {
        const values = this.#values.get(text.slice(at, at + length));
        if (values) found.add(values);
      }
    }
    return [...found];
  }
}

/** Adds to a list in a map, unless the value is already its last. */
export function append<T>(lists: Map<string, T[]>, key: string, value: T): void {
  const list = lists.get(key);
  if (!list) lists.set(key, [value]);
  else if (list.at(-1) !== value) list.push(value);
}
