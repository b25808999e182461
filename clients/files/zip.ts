import { crc32, inflateRawSync } from "node:zlib";
import { type Entry, fromBufferPromise, type ZipFile } from "yauzl";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { formatBytes } from "../../schemas/limits.ts";

export interface ZipLimits {
  zipBytes: number;
  zipFiles: number;
  /** Of each file that is read. */
  fileBytes: number;
  /** Of all its files together. */
  unzippedBytes: number;
}

export interface ZippedFile {
  path: string;
  read(): Promise<Uint8Array>;
}

export function isZip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x50 && bytes[1] === 0x4b && (bytes[2] === 3 || bytes[2] === 5);
}

/** Lists a zip, and inflates nothing. The sizes that it declares can be held to a limit, since a file that exceeds its own fails. */
export async function filesInZip(name: string, bytes: Uint8Array, limits: ZipLimits): Promise<ZippedFile[]> {
  const tooLarge = (what: string) =>
    new HallpassError("invalid", `${name}: the zip ${what}. Use one for each ecosystem, or unpack it.`);
  const damaged = (cause: unknown): never => {
    const reason = messageOf(cause).replace(/\.$/, "");
    throw new HallpassError("invalid", `${name}: the zip cannot be read: ${reason}. Fetch it again.`, { cause });
  };
  if (bytes.length > limits.zipBytes) throw tooLarge(`is larger than the limit of ${formatBytes(limits.zipBytes)}`);
  const zip = await fromBufferPromise(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)).catch(damaged);
  if (zip.entryCount > limits.zipFiles) throw tooLarge(`has more than the limit of ${limits.zipFiles} files`);
  const entries = await entriesOf(zip).catch(damaged);
  if (entries.reduce((total, it) => total + it.uncompressedSize, 0) > limits.unzippedBytes)
    throw tooLarge(`unpacks to more than the limit of ${formatBytes(limits.unzippedBytes)}`);
  return entries.map((entry) => ({
    path: entry.fileName,
    async read() {
      if (entry.uncompressedSize <= limits.fileBytes) return inflate(zip, bytes, entry).catch(damaged);
      const limit = formatBytes(limits.fileBytes);
      throw new HallpassError(
        "invalid",
        `${name}: a file in the zip is larger than the limit of ${limit}. Split that file.`,
      );
    },
  }));
}

async function entriesOf(zip: ZipFile): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const entry of zip.eachEntry()) entries.push(entry);
  return entries;
}

/** The library's streams take twice as long over small files, and it leaves the checksum to its caller. */
async function inflate(zip: ZipFile, whole: Uint8Array, entry: Entry): Promise<Uint8Array> {
  if (!entry.canDecodeFileData())
    throw new Error("a file is encrypted, or compressed with something other than deflate");
  const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
  const stored = whole.subarray(fileDataStart, fileDataStart + entry.compressedSize);
  const bytes =
    entry.compressionMethod === 0 ? stored : inflateRawSync(stored, { maxOutputLength: entry.uncompressedSize + 1 });
  if (bytes.length === entry.uncompressedSize && crc32(bytes) === entry.crc32) return bytes;
  throw new Error("a file does not match its size or its checksum");
}
