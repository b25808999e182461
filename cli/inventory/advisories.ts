import { pMapIterable } from "p-map";
import { openBucket } from "../../clients/buckets/open.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { Advisories } from "../../rules/inventory/advisories.ts";
import { advisoriesIn, maxAdvisoryBytes } from "../../rules/inventory/read-advisories.ts";
import type { StorageLocation } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Advisory } from "../../schemas/images/osv.ts";
import { invalidFile } from "../files/problems.ts";
import { filesAt, readInputs, shownPath } from "../files/read.ts";
import { warn } from "../output/print.ts";

/** Reads the OSV files in a folder or a bucket. One that cannot be read is an error, or what it affects would look clean. */
export async function readAdvisories(place: StorageLocation): Promise<Advisories> {
  const found: Advisory[] = [];
  if (place.folder && place.folder !== "-") warnOfArchives(filesAt(place.folder));
  for await (const { path, bytes } of place.folder === undefined
    ? inBucket(place)
    : readInputs([place.folder], maxAdvisoryBytes)) {
    found.push(...advisoriesIn(bytes, (problems) => invalidFile(path, problems)));
  }
  if (found.length > 0) return new Advisories(found);
  throw new HallpassError(
    "invalid",
    `${shownPath(place.url ?? place.folder ?? "")}: no OSV advisory was found. Give a folder of unzipped .json files.`,
  );
}

async function* inBucket(place: StorageLocation): AsyncIterable<{ path: string; bytes: Uint8Array }> {
  const bucket = await openBucket(place);
  const read = async (path: string) => ({
    path: `${place.url?.replace(/\/$/, "")}/${path}`,
    bytes: (await bucket.read(path, maxAdvisoryBytes))?.bytes ?? new Uint8Array(),
  });
  const paths = [...(await bucket.list()).keys()];
  warnOfArchives(paths);
  yield* pMapIterable(paths.filter(isDocumentFile), read, { concurrency: 32 });
}

function warnOfArchives(paths: string[]): void {
  const packed = paths.find((path) => /\.(gz|zip)$/i.test(path));
  if (packed)
    warn(`${shownPath(packed)} is compressed, and such files are not read. Unpack them, if that is not done.`);
}
