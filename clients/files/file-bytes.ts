import type { FileHandle } from "node:fs/promises";

/** An open file, to be read a piece at a time. */
export function bytesOf(
  handle: FileHandle,
  size: number,
): { size: number; read(offset: number, length: number, into?: Buffer): Promise<Buffer> } {
  return {
    size,
    async read(offset, length, into = Buffer.allocUnsafe(length)) {
      const { buffer, bytesRead } = await handle.read(into, 0, length, offset);
      return buffer.subarray(0, bytesRead);
    },
  };
}
