import { type BigIntStats, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { versionOf } from "../../clients/buckets/folder-tree.ts";
import type { AdvisoryPlace, Version } from "../../functions/advisories/files.ts";
import { isAdvisoryFile, refuseCompressed } from "../../rules/advisories/file-names.ts";
import { advisoryLimits } from "../../schemas/limits.ts";
import { explained, filesBelow, readUpTo, shownPath } from "../files/read.ts";

/** A folder, a file or `-`, as other arguments are read: links are followed wherever they lead. */
export function localPlace(given: string, now: () => number): AdvisoryPlace {
  if (given === "-") return standardInput;
  const isFolder = statsOf(given).isDirectory();
  // Paths leave this out, so that an index serves however its place is written. A single file's path is empty.
  const prefix = isFolder ? join(given, "*").slice(0, -1) : given;
  return {
    name: given,
    prefix,
    async list() {
      const files = isFolder ? filesBelow(given) : [given];
      refuseCompressed(files, isAdvisoryFile, "");
      const [time, wanted] = [now(), isFolder ? files.filter(isAdvisoryFile) : files];
      return new Map(wanted.map((file) => [file.slice(prefix.length), settledVersion(statsOf(file), time)]));
    },
    async read(path) {
      const [time, file] = [now(), prefix + path];
      const stats = statsOf(file);
      // A stream can stop at the limit, but takes several times as long over a small file.
      const isSmall = stats.isFile() && stats.size <= advisoryLimits.fileBytes;
      const bytes = isSmall ? explained(file, () => readFileSync(file)) : await readUpTo(file, advisoryLimits.zipBytes);
      return { bytes, version: settledVersion(stats, time) };
    },
  };
}

const standardInput: AdvisoryPlace = {
  name: shownPath("-"),
  prefix: shownPath("-"),
  list: async () => new Map([["", undefined]]),
  read: async () => ({ bytes: await readUpTo("-", advisoryLimits.zipBytes), version: undefined }),
};

function statsOf(path: string): BigIntStats {
  return explained(path, () => statSync(path, { bigint: true }));
}

/** A file that has only just changed could change again within its timestamp, which some file systems keep to two seconds. */
export function settledVersion(stats: BigIntStats, now: number): Version {
  const settleMs = stats.ctimeNs % 1_000_000_000n === 0n ? 2100 : 100;
  return stats.isFile() && now >= Number(stats.ctimeMs) + settleMs ? versionOf(stats) : undefined;
}
