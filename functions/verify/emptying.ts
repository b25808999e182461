import { systemClock } from "../../clients/control/clock.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { describedVersion } from "../../rules/catalog/next-entry.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import {
  afterEmptying,
  fillsSource,
  isPartOfEmptying,
  isStillEmptied,
  wasEmptied,
} from "../../rules/upload/emptying.ts";
import { addressOf } from "../../schemas/config/source-config.ts";
import { records } from "../../schemas/nats/records.ts";
import { fileFilter } from "../../schemas/nats/subjects.ts";
import type { FileRef } from "../../schemas/records/catalog.ts";
import type { SourceStatus } from "../../schemas/records/state.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { readRecord, updateRecord } from "../runtime/records.ts";
import { Remains } from "./remains.ts";

// Whoever first finds a source emptied records that before sending a verdict. The other files of that emptying are
// then told by the record, on any worker, and however many have left the catalog by then.

/** What was known before a listing began. */
export interface Baseline {
  status: SourceStatus | undefined;
  /** Of the newest entry in the catalog. */
  revision: number;
}

const remains = new WeakMap<Source, Remains>();

/** Whether a file that is missing went with its whole source. */
export async function wentWithSource(file: FileRef, source: Source, clients: Clients): Promise<boolean> {
  const { value: entry, revision } = await readRecord(records.entry, file, clients);
  if (entry && describedVersion(entry) === undefined) return false;
  const before = await readBaseline(source, clients);
  if (isPartOfEmptying(before.status, revision)) return true;

  const left = remains.get(source) ?? new Remains(source.bucket, systemClock);
  remains.set(source, left);
  if (await left.areAnyLeft({ path: file.path, revision }, before.revision)) return false;
  return recordIfEmptied(source, before, clients);
}

export async function readBaseline(source: Source, clients: Clients): Promise<Baseline> {
  const [status, newest] = await Promise.all([statusOf(source, clients), clients.catalog.get(records.entry.filter())]);
  return { status, revision: newest.revision };
}

/** For a source in which a listing found nothing. Tells whether it was emptied. */
export async function recordIfEmptied(source: Source, before: Baseline, clients: Clients): Promise<boolean> {
  if (isStillEmptied(before.status)) return true;
  const id = { source: source.config.name };
  const [place, catalogued] = [await placeOf(source), await countFiles(id.source, before.revision, clients)];
  if (wasEmptied({ place, filledIn: before.status?.filledIn, ...catalogued })) {
    const emptying = { ...id, revision: before.revision };
    await updateRecord(records.sourceStatus, id, (stored) => afterEmptying(stored, before.status, emptying), clients);
    return true;
  }
  // Another worker may have removed the other files while they were being counted.
  return isStillEmptied(await statusOf(source, clients));
}

/** It differs once the source is another bucket or folder, by its settings or behind the same name. */
export async function placeOf({ config, bucket }: Source): Promise<string> {
  return sha256(JSON.stringify([...addressOf(config), await bucket.identity?.()]));
}

export async function recordFilled({ source, path }: FileRef, place: string, clients: Clients): Promise<void> {
  if (!fillsSource(path)) return;
  const next = (stored?: SourceStatus) =>
    stored?.filledIn === place ? undefined : { ...stored, source, filledIn: place };
  await updateRecord(records.sourceStatus, { source }, next, clients);
}

async function statusOf({ config }: Source, clients: Clients): Promise<SourceStatus | undefined> {
  return (await readRecord(records.sourceStatus, { source: config.name }, clients)).value;
}

/** It stops at two, and passes over a file that came after the listing. */
async function countFiles(source: string, upTo: number, { catalog, keys }: Clients) {
  const files = new Set<string>();
  let isKnown = false;
  for await (const stored of catalog.values(fileFilter({ source, path: "", below: true }))) {
    const entry = tryVerifyRecord(records.entry, stored, keys)?.value;
    if (!entry) continue;
    isKnown = true;
    if (stored.revision <= upTo && describedVersion(entry) && fillsSource(entry.path)) files.add(entry.path);
    if (files.size > 1) break;
  }
  return { isKnown, files: files.size };
}
