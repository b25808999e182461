import { pMapIterable } from "p-map";
import { openBucket } from "../../clients/buckets/open.ts";
import { isDocumentFile } from "../../rules/documents/file-names.ts";
import { readDocuments } from "../../rules/documents/read.ts";
import { validate } from "../../rules/documents/validate.ts";
import { withoutUnset } from "../../rules/documents/values.ts";
import { Advisories } from "../../rules/inventory/advisories.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { MiB, manifestLimits } from "../../schemas/limits.ts";
import { type Advisory, advisory } from "../../schemas/osv.ts";
import type { Place } from "../../schemas/source-config.ts";
import { readInputs, shownPath } from "../io/files.ts";
import { warn } from "../io/output.ts";
import { invalidFile } from "../io/problems.ts";

const mostBytes = 8 * MiB;

/** Reads the OSV files in a folder or a bucket. One that cannot be read is an error, or what it affects would look clean. */
export async function readAdvisories(place: Place): Promise<Advisories> {
  const found: Advisory[] = [];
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
  yield* pMapIterable([...(await bucket.list()).keys()].filter(isDocumentFile), read, { concurrency: 32 });
}

/** A database has its indexes beside its advisories. They have none of these fields. */
function advisoriesIn(path: string, bytes: Uint8Array): Advisory[] {
  const reading = readDocuments(bytes, { ...manifestLimits, bytes: mostBytes });
  if (reading.problem) throw invalidFile(path, [reading.problem]);
  if (reading.documents.length === 0) warn(`${shownPath(path)} is empty`);
  return reading.documents.flatMap(({ value, locate }) => {
    const isAdvisory = ["affected", "schema_version", "details", "summary"].some((field) => field in value);
    if (!isAdvisory || value.withdrawn) return [];
    const read = validate(advisory, withoutUnset(value));
    if (read.flaws) throw invalidFile(path, read.flaws.map(locate));
    return read.value;
  });
}
