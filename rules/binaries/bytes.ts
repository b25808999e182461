import { HallpassError } from "../../schemas/errors.ts";

/** A file that is read a piece at a time. */
export interface ByteSource {
  size: number;
  /** It may return less at the file's end. It may use `into`, so that a long read makes no garbage. */
  read(offset: number, length: number, into?: Buffer): Promise<Buffer>;
}

export function corruptBuildInfo(what: string, cause?: unknown): HallpassError {
  return new HallpassError("invalid", `its build information is damaged: ${what}`, { cause });
}

/** Reads numbers as one file spells them. One past the end of the bytes is 0. */
export class NumberReader {
  readonly wordBytes: 4 | 8;
  readonly #isBigEndian: boolean;

  constructor(wordBytes: 4 | 8, isBigEndian: boolean) {
    this.wordBytes = wordBytes;
    this.#isBigEndian = isBigEndian;
  }

  int(bytes: Buffer, at: number, size: number): number {
    if (at + size > bytes.length) return 0;
    if (size === 8) return Number(this.#isBigEndian ? bytes.readBigUInt64BE(at) : bytes.readBigUInt64LE(at));
    return this.#isBigEndian ? bytes.readUIntBE(at, size) : bytes.readUIntLE(at, size);
  }

  bytesOf(int32: number): Buffer {
    const bytes = Buffer.alloc(4);
    bytes.writeUInt32BE(int32);
    return this.#isBigEndian ? bytes : bytes.reverse();
  }

  /** The `index`th of the words that start at `at`. */
  word(bytes: Buffer, at: number, index = 0): number {
    return this.int(bytes, at + index * this.wordBytes, this.wordBytes);
  }
}
