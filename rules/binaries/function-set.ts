import {
  type Build,
  type FunctionIndex,
  functionPartBytes,
  idOfFunctionPart,
  maxFunctions,
} from "../../schemas/images/build.ts";
import { KiB } from "../../schemas/limits.ts";

// A large program names 10 MB of functions, and advisories that come later must be matched without the file. So each
// name becomes a number, and the sorted numbers are kept as the varints of their gaps: three bytes for each.
// This is a stored format. A name that is there is always found.

/** A build, with its functions if they are at hand. */
export interface Program {
  build: Build;
  functions?: FunctionSet;
}

/** A name that is not there is found once in so many times. */
const sparseness = 2 ** 19;

/** FNV-1a, with MurmurHash3's last step to spread its bits. */
function hash32(text: string, seed: number): number {
  let hash = seed;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return spread(hash);
}

function spread(value: number): number {
  const mixed = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (again ^ (again >>> 16)) >>> 0;
}

function hashOfPackage(path: string): number {
  return hash32(path, 0x811c9dc5);
}

/** From 0 up to 1. Its 53 bits depend on 32 of the package's and 32 of the symbol's. */
function hashOf(ofPackage: number, symbol: string): number {
  const ofSymbol = hash32(symbol, ofPackage);
  return (ofSymbol * 2 ** 21 + (spread(ofPackage ^ ofSymbol) >>> 11)) / 2 ** 53;
}

export class FunctionSetBuilder {
  count = 0;
  /** Unlike any other buffer, one that shrinks gives its memory back to the system at once. */
  readonly #memory = new ArrayBuffer(0, { maxByteLength: 16 * maxFunctions });
  #hashes = new Float64Array(this.#memory, 0, 0);
  /** Names come by package, and closures near their function. */
  #package = { path: "", hash: hashOfPackage("") };
  readonly #recent = new Float64Array(4096);

  /** Gives false for one that it was given lately. */
  add(path: string, symbol: string): boolean {
    if (path !== this.#package.path) this.#package = { path, hash: hashOfPackage(path) };
    const hash = hashOf(this.#package.hash, symbol);
    const slot = Math.floor(hash * this.#recent.length);
    if (this.#recent[slot] === hash) return false;
    this.#recent[slot] = hash;
    if (this.count === this.#hashes.length) {
      this.#memory.resize(this.#memory.byteLength + 64 * KiB);
      this.#hashes = new Float64Array(this.#memory, 0, this.#memory.byteLength / 8);
    }
    this.#hashes[this.count++] = hash;
    return true;
  }

  finish(): FunctionSet {
    const sorted = this.#hashes.subarray(0, this.count).sort();
    // A gap takes less room than the hash that has just been read.
    const bytes = new Uint8Array(this.#memory, 0, this.#memory.byteLength);
    let [length, previous] = [0, 0];
    for (const hash of sorted) {
      const number = Math.floor(hash * this.count * sparseness);
      let gap = number - previous;
      for (; gap >= 0x80; gap = Math.floor(gap / 0x80)) bytes[length++] = 0x80 | (gap % 0x80);
      bytes[length++] = gap;
      previous = number;
    }
    const set = new FunctionSet(this.count, Buffer.from(bytes.subarray(0, length)));
    this.#memory.resize(0);
    return set;
  }
}

/** The functions of a Go program, which can be asked for one but cannot list them. */
export class FunctionSet {
  readonly count: number;
  readonly bytes: Buffer;
  #numbers: Float64Array | undefined;

  constructor(count: number, bytes: Buffer) {
    this.count = count;
    this.bytes = bytes;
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
    const [numbers, wanted] = [
      this.#decoded(),
      Math.floor(hashOf(hashOfPackage(path), symbol) * this.count * sparseness),
    ];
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
