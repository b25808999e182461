import { type FunctionIndex, functionPartBytes, idOfFunctionPart } from "../../schemas/images/build.ts";

// A large program names 10 MB of functions, and advisories that come later must be matched without the file. So each
// name becomes a number, and the sorted numbers are kept as the varints of their gaps: three bytes for each.
// This is a stored format. A name that is there is always found.

/** A name that is not there is found once in so many times. */
const sparseness = 2 ** 19;

/** Two unrelated 32-bit hashes. */
type HashState = readonly [number, number];

function absorb([first, second]: HashState, text: string): HashState {
  for (let at = 0; at < text.length; at++) {
    first = Math.imul(first ^ text.charCodeAt(at), 0x01000193);
    second = Math.imul((second << 5) | (second >>> 27), 0x9e3779b1) ^ text.charCodeAt(at);
  }
  return [first, second];
}

function scatter(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (again ^ (again >>> 16)) >>> 0;
}

/** Most of a name is its package, which its neighbours share. */
let last = { path: "", state: absorb([0x811c9dc5, 1], " ") };

/** From 0 up to 1. */
export function hashOfFunction(path: string, symbol: string): number {
  if (path !== last.path) last = { path, state: absorb([0x811c9dc5, 1], `${path} `) };
  const [first, second] = absorb(last.state, symbol);
  return ((scatter(first) >>> 11) * 2 ** 32 + scatter(second)) / 2 ** 53;
}

/** The functions of a Go program, which can be asked for one but cannot list them. */
export class FunctionSet {
  readonly count: number;
  readonly bytes: Buffer;
  #numbers: Float64Array | undefined;

  private constructor(count: number, bytes: Buffer) {
    this.count = count;
    this.bytes = bytes;
  }

  /** It sorts its argument. */
  static ofHashes(hashes: Float64Array): FunctionSet {
    const distinct = hashes.sort().filter((it, at) => it !== hashes[at - 1]);
    // The gaps average 19 bits, so they cannot average more than four bytes.
    const bytes = Buffer.allocUnsafe(4 * distinct.length);
    let [length, previous] = [0, 0];
    for (const hash of distinct) {
      const number = Math.floor(hash * distinct.length * sparseness);
      let gap = number - previous;
      for (; gap >= 0x80; gap = Math.floor(gap / 0x80)) bytes[length++] = 0x80 | (gap % 0x80);
      bytes[length++] = gap;
      previous = number;
    }
    return new FunctionSet(distinct.length, Buffer.from(bytes.subarray(0, length)));
  }

  /** Nothing, unless the parts are those that the index names, and hold as many functions as it says. */
  static ofParts(index: FunctionIndex, parts: readonly (string | undefined)[]): FunctionSet | undefined {
    const set = new FunctionSet(index.count, Buffer.concat(parts.map((it) => Buffer.from(it ?? "", "base64"))));
    return String(set.index.parts) === String(index.parts) && set.#decoded().length === index.count ? set : undefined;
  }

  /** Each fits one report. */
  get parts(): string[] {
    return Array.from({ length: Math.ceil(this.bytes.length / functionPartBytes) }, (_, at) =>
      this.bytes.toString("base64", at * functionPartBytes, (at + 1) * functionPartBytes),
    );
  }

  get index(): FunctionIndex {
    return { count: this.count, parts: this.parts.map(idOfFunctionPart) };
  }

  has(path: string, symbol: string): boolean {
    const [numbers, wanted] = [this.#decoded(), Math.floor(hashOfFunction(path, symbol) * this.count * sparseness)];
    let [low, high] = [0, numbers.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((numbers[middle] ?? 0) < wanted) low = middle + 1;
      else high = middle;
    }
    return numbers[low] === wanted;
  }

  #decoded(): Float64Array {
    if (this.#numbers) return this.#numbers;
    const numbers: number[] = [];
    let [number, weight] = [0, 1];
    for (const byte of this.bytes) {
      number += (byte & 0x7f) * weight;
      weight = byte < 0x80 ? 1 : weight * 0x80;
      if (byte < 0x80) numbers.push(number);
    }
    this.#numbers = Float64Array.from(numbers);
    return this.#numbers;
  }
}
