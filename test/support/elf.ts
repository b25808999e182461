import { readBuild } from "../../rules/binaries/read-build.ts";
import { codeOf } from "../../schemas/errors.ts";

/** The least ELF file that has these sections: 64 bits, little-endian, with no segments. */
export function elfWith(sections: Record<string, Uint8Array>) {
  const names = `\0${Object.keys(sections).join("\0")}\0`;
  const bodies = [["", Buffer.from(names)], ...Object.entries(sections)];
  const head = Buffer.alloc(64 + 64 * bodies.length);
  head.write("\x7fELF\x02\x01", "latin1");
  head.writeUInt32LE(64, 40);
  head.writeUInt16LE(64, 58);
  head.writeUInt16LE(bodies.length, 60);
  const parts = [head];
  for (const [row, [name, body]] of bodies.entries()) {
    const at = 64 + 64 * row;
    head.writeUInt32LE(names.indexOf(`\0${name}\0`) + 1, at);
    head.writeUInt32LE(Buffer.concat(parts).length, at + 24);
    head.writeUInt32LE(body.length, at + 32);
    parts.push(body, Buffer.alloc(-body.length & 15));
  }
  return Buffer.concat(parts);
}

/** Reads a build from memory, and tells how much that took. */
export async function buildInBytes(bytes: Buffer, size = bytes.length) {
  const cost = { reads: 0, bytes: 0 };
  async function read(offset, length) {
    if (!Number.isSafeInteger(offset) || offset < 0 || offset + length > size)
      throw new Error(`it read ${length} at ${offset}`);
    cost.reads++;
    cost.bytes += length;
    return Buffer.concat([bytes.subarray(offset, offset + length)], length);
  }
  const build = await readBuild({ size, read }).catch((error) =>
    codeOf(error) === "invalid" ? error.message : Promise.reject(error),
  );
  return { build, cost };
}
