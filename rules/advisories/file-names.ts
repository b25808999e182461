import { HallpassError } from "../../schemas/errors.ts";
import { isDocumentFile } from "../documents/file-names.ts";
import { printable } from "../text/printable.ts";

const compressed = /\.(7z|br|bz2|gz|lz|lz4|lzma|rar|tar|tbz2?|tgz|txz|tzst|xz|z|zip|zipx|zstd?)$/i;

export function isZipName(path: string): boolean {
  return /\.zip$/i.test(path);
}

/** Whether a file in a folder or a bucket is one to read. */
export function isAdvisoryFile(path: string): boolean {
  return isDocumentFile(path) || isZipName(path);
}

/**
 * Refuses a compressed file that is not read, since what it affects would look clean. Go's database has a `.json.gz` beside
 * each `.json`, and such a twin adds nothing.
 */
export function refuseCompressed(paths: Iterable<string>, isRead: (path: string) => boolean, prefix: string): void {
  const all = new Set(paths);
  for (const path of all) {
    if (isRead(path) || !compressed.test(path)) continue;
    const twin = path.replace(compressed, "");
    if (isDocumentFile(twin) && all.has(twin)) continue;
    throw new HallpassError(
      "invalid",
      `${printable(prefix + path, 1024)} is compressed in a way that is not read. Unpack it and remove it, or replace it with a .zip of .json files.`,
    );
  }
}
