import { KiB } from "../../schemas/limits.ts";
import { type ByteSource, NumberReader } from "./bytes.ts";

/** A run of the file's bytes. */
export interface Extent {
  offset: number;
  size: number;
}

export interface Segment extends Extent {
  address: number;
  isWritable: boolean;
}

// Whatever a header claims, no more than this is read of each.
const headBytes = 1024;
const tableBytes = 128 * KiB;

const magic = Buffer.from("\x7fELF", "latin1");
const [loadable, writable] = [1, 2];

/** The two tables of an ELF file. It trusts neither: a bad row spoils only itself. */
export class Elf {
  readonly head: Buffer;
  readonly numbers: NumberReader;
  readonly #file: ByteSource;
  /** Where the header's three addresses end. */
  readonly #tail: number;

  private constructor(file: ByteSource, head: Buffer) {
    this.head = head;
    this.#file = file;
    this.numbers = new NumberReader(head[4] === 1 ? 4 : 8, head[5] === 2);
    this.#tail = 24 + 3 * this.numbers.wordBytes;
  }

  static async open(file: ByteSource): Promise<Elf | undefined> {
    const head = await file.read(0, Math.min(headBytes, file.size));
    return head.length >= 52 && head.subarray(0, 4).equals(magic) ? new Elf(file, head) : undefined;
  }

  /** At most `max` bytes, and fewer where the extent leaves the file. */
  async read({ offset, size }: Extent, max: number, into?: Buffer): Promise<Buffer> {
    const length = Math.min(size, max, this.#file.size - offset);
    return length > 0 ? this.#file.read(offset, length, into) : Buffer.alloc(0);
  }

  async segments(): Promise<Segment[]> {
    const n = this.numbers;
    const [flags, start] = n.wordBytes === 8 ? [4, 8] : [24, 4];
    return (await this.#table(1, 6))
      .filter((row) => n.int(row, 0, 4) === loadable)
      .map((row) => ({
        offset: n.word(row, start),
        address: n.word(row, start, 1),
        size: n.word(row, start, 3),
        isWritable: (n.int(row, flags, 4) & writable) !== 0,
      }));
  }

  endsBefore({ offset, size }: Extent): boolean {
    return size > 0 && offset + size > this.#file.size;
  }

  /** Those that have one of these names. */
  async sections(names: readonly string[]): Promise<Map<string, Extent>> {
    const n = this.numbers;
    const rows = (await this.#table(2, 10)).map((row) => ({
      name: n.int(row, 0, 4),
      offset: n.word(row, 8, 2),
      size: n.word(row, 8, 3),
    }));
    const table = rows[n.int(this.head, this.#tail + 14, 2)];
    const text = table ? await this.read(table, tableBytes) : Buffer.alloc(0);
    return new Map(
      names.flatMap((name) => {
        const row = rows.find((it) => text.toString("latin1", it.name, it.name + name.length + 1) === `${name}\0`);
        return row ? [[name, row]] : [];
      }),
    );
  }

  /** `word` is the header's address for it, and `at` is where its row size and its count are. */
  async #table(word: number, at: number): Promise<Buffer[]> {
    const n = this.numbers;
    const [offset, rowBytes, count] = [
      n.word(this.head, 24, word),
      n.int(this.head, this.#tail + at, 2),
      n.int(this.head, this.#tail + at + 2, 2),
    ];
    if (rowBytes < 32) return [];
    const bytes = await this.read({ offset, size: rowBytes * count }, tableBytes);
    return Array.from({ length: Math.floor(bytes.length / rowBytes) }, (_, row) =>
      bytes.subarray(row * rowBytes, (row + 1) * rowBytes),
    );
  }
}
