import { basename, dirname } from "node:path/posix";
import { openBucket } from "../../clients/buckets/open.ts";
import { isAdvisoryFile, isZipName, refuseCompressed } from "../../rules/advisories/file-names.ts";
import { compareText } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { locationOf, type StorageLocation } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { advisoryLimits } from "../../schemas/limits.ts";
import type { AdvisoryPlace } from "./files.ts";

/** A location may name one zip, which is then read from the folder that it is in. */
export function splitZip(location: StorageLocation): { parent: StorageLocation; zip?: string } {
  const { url, folder = "" } = location;
  if (!isZipName(url ? locationOf({ url }).prefix && url : folder)) return { parent: location };
  const parent = url ? { url: dirname(url) } : { folder: dirname(folder) };
  return { parent: { ...location, ...parent }, zip: basename(url ?? folder) };
}

/** A bucket, or a folder as the pipeline reads one. */
export async function bucketPlace(location: StorageLocation): Promise<AdvisoryPlace> {
  const { parent, zip } = splitZip(location);
  const bucket = await openBucket(parent);
  const [name, prefix] = [location.url ?? location.folder ?? "", parent.url?.replace(/\/?$/, "/") ?? ""];

  async function listAll(): Promise<Map<string, string>> {
    const listed = await bucket.list();
    refuseCompressed(listed.keys(), isAdvisoryFile, prefix);
    return new Map([...listed].filter(([path]) => isAdvisoryFile(path)).sort(([a], [b]) => compareText(a, b)));
  }
  async function listOne(path: string): Promise<Map<string, string>> {
    const version = await bucket.version(path);
    if (version) return new Map([[path, version]]);
    throw new HallpassError(
      "invalid",
      `${printable(name, 1024)}: no such file. If it is a folder, end it with a slash.`,
    );
  }
  return {
    name,
    prefix,
    list: () => (zip ? listOne(zip) : listAll()),
    read: (path) => bucket.read(path, isZipName(path) ? advisoryLimits.zipBytes : advisoryLimits.fileBytes),
  };
}
