import type { Build } from "../../schemas/images/build.ts";
import { formatBytes, KiB, MiB } from "../../schemas/limits.ts";
import { corruptBuildInfo, NumberReader } from "./bytes.ts";
import type { Elf, Extent, Segment } from "./elf.ts";
import { readGoModules } from "./go-modules.ts";

export const goSection = ".go.buildinfo";

const magic = Buffer.from("\xff Go buildinf:", "latin1");
const headerBytes = 32;
const [bigEndian, inline] = [1, 2];

/** The linker puts the header at the start of the data, so a segment is searched only so far. */
const searchBytes = 256 * KiB;
const maxSegments = 4;
const maxTextBytes = 1 * MiB;

/** The module text has this many bytes of marker at each end. */
const markerBytes = 16;

interface GoStrings {
  version: Buffer;
  modules: Buffer;
}

export async function readGo(elf: Elf, section: Extent | undefined): Promise<Build | undefined> {
  const segments = await elf.segments();
  const places = [
    ...(section ? [{ ...section, size: Math.min(section.size, 4 * KiB) }] : []),
    ...segments.filter((it) => it.isWritable).slice(0, maxSegments),
  ];
  for (const place of places) {
    const bytes = await elf.read(place, searchBytes);
    const at = headerIn(bytes, place.offset);
    if (at === undefined) continue;
    const header = bytes.subarray(at, at + headerBytes);
    const isInline = (header[15] ?? 0) & inline;
    return buildFrom(
      isInline
        ? await inlineStrings(elf, place.offset + at + headerBytes)
        : await pointedStrings(elf, header, segments),
    );
  }
  if (section) throw corruptBuildInfo(`${goSection} has no header`);
  if (segments.some((it) => elf.endsBefore(it))) throw corruptBuildInfo("the file is cut short");
  return undefined;
}

/** An offset in the file is aligned as its address is. */
function headerIn(bytes: Buffer, offset: number): number | undefined {
  for (let at = bytes.indexOf(magic); at >= 0; at = bytes.indexOf(magic, at + 1)) {
    if ((offset + at) % 16 === 0 && at + headerBytes <= bytes.length) return at;
  }
  return undefined;
}

/** From Go 1.18: each string follows its length, as a varint. */
async function inlineStrings(elf: Elf, start: number): Promise<GoStrings> {
  let offset = start;
  async function next(): Promise<Buffer> {
    const lead = await elf.read({ offset, size: 5 }, 5);
    const last = lead.findIndex((byte) => byte < 0x80);
    if (last < 0) throw corruptBuildInfo("a length has no end");
    const size = lead.subarray(0, last + 1).reduceRight((total, byte) => total * 0x80 + (byte & 0x7f), 0);
    offset += last + 1 + size;
    return whole(elf, { offset: offset - size, size });
  }
  return { version: await next(), modules: await next() };
}

/** Before it: the header has the addresses of two string headers. */
async function pointedStrings(elf: Elf, header: Buffer, segments: Segment[]): Promise<GoStrings> {
  const wordBytes = header[14];
  if (wordBytes !== 4 && wordBytes !== 8) throw corruptBuildInfo("its pointers have no usual size");
  const numbers = new NumberReader(wordBytes, ((header[15] ?? 0) & bigEndian) !== 0);
  async function at(address: number, size: number): Promise<Buffer> {
    const segment = segments.find((it) => address >= it.address && address < it.address + it.size);
    // An empty string's header may be in memory that the file does not hold.
    return segment ? whole(elf, { offset: segment.offset + address - segment.address, size }) : Buffer.alloc(0);
  }
  async function string(index: number): Promise<Buffer> {
    const words = await at(numbers.word(header, 16, index), 2 * numbers.wordBytes);
    return at(numbers.word(words, 0), numbers.word(words, 0, 1));
  }
  return { version: await string(0), modules: await string(1) };
}

async function whole(elf: Elf, extent: Extent): Promise<Buffer> {
  if (extent.size > maxTextBytes)
    throw corruptBuildInfo(`a text is longer than the limit of ${formatBytes(maxTextBytes)}`);
  const bytes = await elf.read(extent, maxTextBytes);
  if (bytes.length < extent.size) throw corruptBuildInfo("the file is cut short");
  return bytes;
}

/** The markers are not text, so they come off before it is decoded. */
function buildFrom({ version, modules }: GoStrings): Build {
  const goVersion = version.toString();
  if (!/^(go|devel )[ -~]{1,200}$/.test(goVersion)) throw corruptBuildInfo("it has no Go version");
  const isFramed = modules.length > 2 * markerBytes && modules.at(-markerBytes - 1) === 0x0a;
  return {
    kind: "go",
    goVersion,
    ...readGoModules(isFramed ? modules.subarray(markerBytes, -markerBytes).toString() : ""),
  };
}
