import { maxFunctions } from "../../schemas/images/build.ts";
import { KiB, MiB } from "../../schemas/limits.ts";
import type { ByteSource } from "./bytes.ts";
import { Elf, type Extent } from "./elf.ts";
import type { FunctionSet } from "./function-set.ts";
import { GoSymbols } from "./go-symbols.ts";

// Go's run time needs `.gopclntab` for stack traces, so stripping leaves it. From Go 1.16 it has a list of the names of
// all functions, inlined ones too, and one of their source files. A zero ends each name.

const sectionNames = [".gopclntab", ".data.rel.ro.gopclntab"];

/** Which word of the header says where the functions' names start, by the header's magic number. */
const firstWord = new Map([
  [0xfffffffa, 2], // Go 1.16
  [0xfffffff0, 3], // Go 1.18
  [0xfffffff1, 3], // Go 1.20
]);
const headerBytes = 72;

const chunkBytes = 64 * KiB;
const searchChunkBytes = 256 * KiB;
const maxNameBytes = 96 * MiB;
const maxSearchBytes = 1024 * MiB;
const maxTables = 8;

interface NameList extends Extent {
  of: "addFunction" | "addFile";
}

/** The functions of a Go program. Nothing, unless it is sure to have found them all. */
export async function readFunctions(file: ByteSource): Promise<FunctionSet | undefined> {
  const elf = await Elf.open(file);
  if (!elf) return undefined;
  const [section] = (await elf.sections(sectionNames)).values();
  const lists = section ? await listsAt(elf, section.offset) : await searchFor(elf);
  if (lists.reduce((total, { size }) => total + size, 0) > maxNameBytes) return undefined;
  const [symbols, buffer] = [new GoSymbols(), Buffer.allocUnsafe(chunkBytes)];
  for (const list of lists) if (!(await readNames(elf, list, symbols, buffer))) return undefined;
  // A program that is linked to Go's shared libraries has most of its code there.
  return symbols.hasRuntime ? symbols.set.finish() : undefined;
}

/** None, unless a table starts here. */
async function listsAt(elf: Elf, start: number): Promise<NameList[]> {
  const [header, { numbers }] = [await elf.read({ offset: start, size: headerBytes }, headerBytes), elf];
  const first = firstWord.get(numbers.int(header, 0, 4));
  if (first === undefined || numbers.word(header, 8, first) > 2 * headerBytes) return [];
  function listAt(word: number, of: NameList["of"]): NameList {
    const [from, to] = [numbers.word(header, 8, word), numbers.word(header, 8, word + 1)];
    return { offset: start + from, size: to - from, of };
  }
  const lists = [listAt(first, "addFunction"), listAt(first + 2, "addFile")];
  return lists.every((it) => it.size > 0 && !elf.endsBefore(it)) ? lists : [];
}

/**
 * A C linker merges the section into another, and some tools strip the sections. A program may embed another, whose table
 * looks the same, so all count.
 */
async function searchFor(elf: Elf): Promise<NameList[]> {
  const segments = await elf.segments();
  if (segments.reduce((total, { size }) => total + size, 0) > maxSearchBytes) return [];
  const marks = [...firstWord.keys()].map((magic) => Buffer.concat([elf.numbers.bytesOf(magic), Buffer.alloc(2)]));
  const buffer = Buffer.allocUnsafe(searchChunkBytes + 8);
  const starts = new Set<number>();
  for (const { offset, size } of segments) {
    for (let from = offset; from < offset + size; from += searchChunkBytes) {
      const bytes = await elf.read({ offset: from, size: buffer.length }, buffer.length, buffer);
      for (const mark of marks) {
        for (let at = bytes.indexOf(mark); at >= 0; at = bytes.indexOf(mark, at + 1)) {
          // After the mark come the sizes of an instruction and of a pointer.
          if ([1, 2, 4].includes(bytes[at + 6] ?? 0) && bytes[at + 7] === elf.numbers.wordBytes) starts.add(from + at);
        }
      }
      if (starts.size > maxTables) return [];
    }
  }
  return (await Promise.all([...starts].map((start) => listsAt(elf, start)))).flat();
}

/** A piece at a time, since a node agent has less memory to spare than a large list takes. Tells whether it read them all. */
async function readNames(
  elf: Elf,
  { offset, size, of }: NameList,
  symbols: GoSymbols,
  buffer: Buffer,
): Promise<boolean> {
  for (let done = 0; done < size; ) {
    const bytes = await elf.read({ offset: offset + done, size: size - done }, chunkBytes, buffer);
    const end = bytes.lastIndexOf(0);
    if (end < 0) return false;
    for (const name of bytes.toString("utf8", 0, end).split("\0")) symbols[of](name);
    if (symbols.set.count > maxFunctions) return false;
    done += end + 1;
  }
  return true;
}
