import { maxFunctions } from "../../schemas/images/build.ts";
import { KiB, MiB } from "../../schemas/limits.ts";
import type { ByteSource } from "./bytes.ts";
import { Elf, type Extent } from "./elf.ts";
import { FunctionSet, hashOfFunction } from "./function-set.ts";
import { holds, symbolsOf } from "./go-symbols.ts";

// Go's run time needs `.gopclntab` for stack traces, so stripping leaves it. From Go 1.16 it starts with the names of all
// functions, inlined ones too, each ended by a zero.

const sectionNames = [".gopclntab", ".data.rel.ro.gopclntab"];

/** Which word of the header says where the names start, by the header's magic number. The next says where they end. */
const namesWord = new Map([
  [0xfffffffa, 2], // Go 1.16
  [0xfffffff0, 3], // Go 1.18
  [0xfffffff1, 3], // Go 1.20
]);
const headerBytes = 72;

const chunkBytes = 64 * KiB;
const maxNameBytes = 64 * MiB;
const maxSearchBytes = 1024 * MiB;
const maxTables = 8;

/** The functions of a Go program. Nothing, unless it is sure to have found them all. */
export async function readFunctions(file: ByteSource): Promise<FunctionSet | undefined> {
  const elf = await Elf.open(file);
  if (!elf) return undefined;
  const [section] = (await elf.sections(sectionNames)).values();
  const tables = section ? [await namesAt(elf, section.offset)].flatMap((it) => it ?? []) : await searchFor(elf);
  if (tables.length === 0 || tables.reduce((total, { size }) => total + size, 0) > maxNameBytes) return undefined;
  const hashes = new Hashes();
  for (const table of tables) if (!(await readNames(elf, table, hashes))) return undefined;
  const functions = FunctionSet.ofHashes(hashes.all);
  // A program that is linked to Go's shared libraries has most of its code there.
  return holds(functions, "runtime", "main") === true ? functions : undefined;
}

/** Where the names are, if a table starts here. */
async function namesAt(elf: Elf, start: number): Promise<Extent | undefined> {
  const [header, { numbers }] = [await elf.read({ offset: start, size: headerBytes }, headerBytes), elf];
  const word = namesWord.get(numbers.int(header, 0, 4));
  if (word === undefined || header[7] !== numbers.wordBytes) return undefined;
  const [from, to] = [numbers.word(header, 8, word), numbers.word(header, 8, word + 1)];
  const names = { offset: start + from, size: to - from };
  return from > 0 && from <= 2 * headerBytes && to > from && !elf.endsBefore(names) ? names : undefined;
}

/**
 * A C linker merges the section into another, and some tools strip the sections. A program may embed another, whose table
 * looks the same, so all count.
 */
async function searchFor(elf: Elf): Promise<Extent[]> {
  const segments = await elf.segments();
  if (segments.reduce((total, { size }) => total + size, 0) > maxSearchBytes) return [];
  const marks = [...namesWord.keys()].map((magic) => Buffer.concat([elf.numbers.bytesOf(magic), Buffer.alloc(2)]));
  const [tables, buffer] = [[] as Extent[], Buffer.allocUnsafe(4 * chunkBytes + headerBytes)];
  for (const { offset, size } of segments) {
    for (let start = offset; start < offset + size; start += 4 * chunkBytes) {
      const bytes = await elf.read({ offset: start, size: buffer.length }, buffer.length, buffer);
      for (const at of marks.flatMap((mark) => placesOf(mark, bytes))) {
        // After the mark come the sizes of an instruction and of a pointer.
        const isLikely = at < 4 * chunkBytes && [1, 2, 4].includes(bytes[at + 6] ?? 0);
        const names = isLikely && bytes[at + 7] === elf.numbers.wordBytes && (await namesAt(elf, start + at));
        if (names && tables.push(names) > maxTables) return [];
      }
    }
  }
  return tables;
}

function placesOf(mark: Buffer, bytes: Buffer): number[] {
  const places: number[] = [];
  for (let at = bytes.indexOf(mark); at >= 0; at = bytes.indexOf(mark, at + 1)) places.push(at);
  return places;
}

/** A piece at a time, since a node agent has less memory to spare than a large table takes. Tells whether it read them all. */
async function readNames(elf: Elf, { offset, size }: Extent, hashes: Hashes): Promise<boolean> {
  const buffer = Buffer.allocUnsafe(chunkBytes);
  for (let done = 0; done < size; ) {
    const bytes = await elf.read({ offset: offset + done, size: size - done }, chunkBytes, buffer);
    const end = bytes.lastIndexOf(0);
    if (end < 0) return false;
    for (const name of bytes.toString("utf8", 0, end).split("\0")) symbolsOf(name, hashes.add);
    if (hashes.all.length > maxFunctions) return false;
    done += end + 1;
  }
  return true;
}

class Hashes {
  #values = new Float64Array(4096);
  #length = 0;
  /** Neighbours share a package, and closures their function. */
  readonly #recent = new Float64Array(4096);

  get all(): Float64Array {
    return this.#values.subarray(0, this.#length);
  }

  readonly add = (path: string, symbol: string): void => {
    const hash = hashOfFunction(path, symbol);
    const slot = Math.floor(hash * this.#recent.length);
    if (this.#recent[slot] === hash) return;
    this.#recent[slot] = hash;
    if (this.#length === this.#values.length) {
      const full = this.#values;
      this.#values = new Float64Array(2 * full.length);
      this.#values.set(full);
    }
    this.#values[this.#length++] = hash;
  };
}
