import { readFunctions } from "../../rules/binaries/go-functions.ts";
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

/** The start of a `.gopclntab` of Go 1.20's, which is all that is read of it. */
export function goTableWith(functions: string[], files = ["a.go"]) {
  const [names, paths] = [functions, files].map((list) => Buffer.from(list.map((it) => `${it}\0`).join("")));
  const header = Buffer.alloc(72);
  header.set([0xf1, 0xff, 0xff, 0xff, 0, 0, 1, 8]);
  const offsets = [0, names.length, names.length, names.length + paths.length];
  for (const [at, offset] of offsets.entries()) header.writeUInt32LE(72 + offset, 32 + 8 * at);
  return Buffer.concat([header, names, paths]);
}

/** Bytes as a file that may claim to be longer, with a count of what is read. */
function counted(bytes: Buffer, size: number) {
  const cost = { reads: 0, bytes: 0 };
  async function read(offset, length) {
    if (!Number.isSafeInteger(offset) || offset < 0 || offset + length > size)
      throw new Error(`it read ${length} at ${offset}`);
    cost.reads++;
    cost.bytes += length;
    return Buffer.concat([bytes.subarray(offset, offset + length)], length);
  }
  return { size, read, cost };
}

/** Reads a build from memory, and tells how much that took. */
export async function buildInBytes(bytes: Buffer, size = bytes.length) {
  const file = counted(bytes, size);
  const build = await readBuild(file).catch((error) =>
    codeOf(error) === "invalid" ? error.message : Promise.reject(error),
  );
  return { build, cost: file.cost };
}

export async function functionsInBytes(bytes: Buffer, size = bytes.length) {
  const file = counted(bytes, size);
  return { functions: await readFunctions(file), cost: file.cost };
}
