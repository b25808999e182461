import { append } from "../collections/lists.ts";

const headLength = 4;

/** Finds the values whose key occurs in a text, at a cost that follows the text's length and not the number of keys. */
export class SubstringIndex<T> {
  readonly #values = new Map<string, T[]>();
  /** For the first characters of each key, the lengths of the keys that start so. */
  readonly #lengths = new Map<number, Set<number>>();

  /** A key too short to index counts as occurring in every text. */
  add(key: string, value: T): void {
    if (key.length < headLength) {
      append(this.#values, "", value);
      return;
    }
    append(this.#values, key, value);
    const head = headAt(key, 0);
    this.#lengths.set(head, (this.#lengths.get(head) ?? new Set<number>()).add(key.length));
  }

  find(text: string): (readonly T[])[] {
    const found = new Set([this.#values.get("") ?? []]);
    for (let at = 0; this.#lengths.size > 0 && at + headLength <= text.length; at++) {
      const lengths = this.#lengths.get(headAt(text, at));
      if (!lengths) continue;
      for (const length of lengths) {
        const values = this.#values.get(text.slice(at, at + length));
        if (values) found.add(values);
      }
    }
    return [...found];
  }
}

/** A few characters as one small number, which saves cutting a string at each position. Two heads may share one. */
function headAt(text: string, start: number): number {
  let head = 0;
  for (let at = start; at < start + headLength; at++) head = (head << 7) | (text.charCodeAt(at) & 0x7f);
  return head;
}
