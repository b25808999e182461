import { pMapIterable } from "p-map";
import { openBucket } from "../../clients/buckets/open.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { readDocuments } from "../../rules/documents/read.ts";
import { validate } from "../../rules/documents/validate.ts";
import { isRecord, valueAt, withoutUnset } from "../../rules/documents/values.ts";
import { Advisories } from "../../rules/inventory/advisories.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { MiB, manifestLimits } from "../../schemas/limits.ts";
import { type Advisory, advisory } from "../../schemas/osv.ts";
import type { FieldPath } from "../../schemas/problem.ts";
import type { Place } from "../../schemas/source-config.ts";
import { filesAt, readInputs, shownPath } from "../io/files.ts";
import { warn } from "../io/output.ts";
import { invalidFile } from "../io/problems.ts";

const mostBytes = 8 * MiB;

/** Reads the OSV files in a folder or a bucket. One that cannot be read is an error, or what it affects would look clean. */
export async function readAdvisories(place: Place): Promise<Advisories> {
  const found: Advisory[] = [];
  if (place.folder && place.folder !== "-") warnOfArchives(filesAt(place.folder));
  for await (const { path, bytes } of place.folder === undefined
    ? inBucket(place)
    : readInputs([place.folder], mostBytes)) {
    found.push(...advisoriesIn(path, bytes));
  }
  if (found.length > 0) return new Advisories(found);
  throw new HallpassError(
    "invalid",
    `${shownPath(place.url ?? place.folder ?? "")}: no OSV advisory was found. Give a folder of unzipped .json files.`,
  );
}

async function* inBucket(place: Place): AsyncIterable<{ path: string; bytes: Uint8Array }> {
  const bucket = await openBucket(place);
  const read = async (path: string) => ({
    path: `${place.url?.replace(/\/$/, "")}/${path}`,
    bytes: (await bucket.read(path, mostBytes))?.bytes ?? new Uint8Array(),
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

/** A database has its indexes beside its advisories. They have none of these fields. */
function advisoriesIn(path: string, bytes: Uint8Array): Advisory[] {
  const reading = readDocuments(bytes, { ...manifestLimits, bytes: mostBytes });
  if (reading.problem) throw invalidFile(path, [reading.problem]);
  if (reading.documents.length === 0 && !Buffer.from(bytes).includes("["))
    throw invalidFile(path, [{ message: "the file is empty", remedy: "Fetch it again, or remove it." }]);
  return reading.documents.flatMap(({ value, locate }) =>
    placesIn(value).flatMap((at) => {
      const item = valueAt(value, at);
      const isAdvisory =
        isRecord(item) && ["affected", "schema_version", "details", "summary"].some((field) => field in item);
      if (!isAdvisory || item.withdrawn) return [];
      const read = validate(advisory, withoutUnset(item), at);
      if (read.flaws) throw invalidFile(path, read.flaws.map(locate));
      return read.value;
    }),
  );
}

/** OSV's API wraps its answer. */
function placesIn({ vulns }: Record<string, unknown>): FieldPath[] {
  return Array.isArray(vulns) ? vulns.map((_, at) => ["vulns", at]) : [[]];
}
