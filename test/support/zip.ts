import { crc32, deflateRawSync } from "node:zlib";

/** A zip of some files, by their paths. Anything but text and bytes is written as JSON. `lies` replaces fields of each header. */
export function zipOf(files: Record<string, unknown>, lies: { size?: number; crc?: number; method?: number } = {}) {
  const [bodies, directory] = [[], []];
  let offset = 0;
  for (const [path, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    const [name, bytes] = [Buffer.from(path), Buffer.from(isRaw ? content : JSON.stringify(content))];
    const packed = deflateRawSync(bytes);
    const { size = bytes.length, crc = crc32(bytes), method = 8 } = lies;
    const shared = [u16(20, 0x800, method, 0, 0x21), u32(crc, packed.length, size), u16(name.length, 0)];
    const body = Buffer.concat([u32(0x04034b50), ...shared, name, packed]);
    directory.push(Buffer.concat([u32(0x02014b50), u16(20), ...shared, u16(0, 0, 0), u32(0, offset), name]));
    bodies.push(body);
    offset += body.length;
  }
  const listing = Buffer.concat(directory);
  const end = [u32(0x06054b50), u16(0, 0, bodies.length, bodies.length), u32(listing.length, offset), u16(0)];
  return Buffer.concat([...bodies, listing, ...end]);
}

const u16 = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
const u32 = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
