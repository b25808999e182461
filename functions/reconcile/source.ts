import pMap from "p-map";
import { highestOf, sourceFloor } from "../../rules/catalog/floors.ts";
import { isRecheckDue, reissued } from "../../rules/catalog/next-entry.ts";
import { indexParts, partOmitting } from "../../rules/catalog/source-index.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Hint } from "../../schemas/nats/work.ts";
import type { IndexPart } from "../../schemas/records/catalog.ts";
import { announce } from "../runtime/announce.ts";
import { allOf, type Clients, type Source } from "../runtime/function.ts";
import { alreadySays, readRecord, type Stored, writeRecord } from "../runtime/records.ts";
import { sendHint } from "../runtime/triggers.ts";
import { type Listing, listSource, recordListing } from "./listing.ts";
import type { SourceScan } from "./scan.ts";

const concurrency = 64;

/** Lists a source once, sends a hint for each file that the catalog has wrong, and signs the listing if it is new. */
export async function reconcileSource(source: Source, catalogued: SourceScan, clients: Clients): Promise<void> {
  // An index that is written after this read may be of a later listing, and so must not be passed.
  const index = (await readIndex(source.config.name, 1, clients)).flatMap(({ value }) => value ?? []);
  const listing = await listSource(source, clients);
  await allOf([
    repair(source, listing, { catalogued, index }, clients),
    recordListing(source, listing, catalogued, clients),
  ]);
}

/** What the catalog had of a source before its listing began. */
interface Known {
  catalogued: SourceScan;
  index: IndexPart[];
}

async function repair(source: Source, listing: Listing, known: Known, clients: Clients): Promise<void> {
  const [{ name }, { listed, listedAt, emptied }, { catalogued, index }] = [source.config, listing, known];
  const claimed = sourceFloor({ name, files: catalogued, index }, catalogued.reports ?? [], listedAt);
  if (claimed)
    clients.log.warn({ source: name, floor: claimed }, "a cluster has heard generations that the catalog has lost");
  const floor = highestOf([claimed, ...index.map(({ floor = 0 }) => floor)]);
  // The old index is what shows that an entry needs reissuing, so it stays until that has worked.
  const isRaised = await reissueIgnored(listing, known, floor, clients);
  const foundChange = await sendHints(name, listing, catalogued, clients);
  if (!isRaised) return;

  const generation = highestOf([listedAt, floor, ...index.map(({ generation }) => generation + 1)]);
  const parts = indexParts(name, listed.keys(), generation).map((part) => ({
    ...part,
    floor: floor || undefined,
    emptied,
  }));
  await writeIndex(name, parts, foundChange || claimed > 0, clients);
}

/** Clusters ignore an entry that is below the floor, or below an index that omits it. Tells whether none is left. */
async function reissueIgnored({ listed }: Listing, known: Known, floor: number, clients: Clients): Promise<boolean> {
  const index = known.index.map((value) => ({ value }));
  const due = [...known.catalogued].flatMap(([path, { entry, version, revision, mustRewrite }]) => {
    if (!entry || mustRewrite || version !== listed.get(path)) return [];
    const omittedAt = version === undefined ? 0 : (partOmitting(index, path)?.value.generation ?? 0);
    const least = Math.max(floor, omittedAt);
    return entry.generation < least ? { id: entry, value: reissued(entry, clients.now(), least), revision } : [];
  });
  async function reissue(change: (typeof due)[number]): Promise<boolean> {
    const isWritten = await writeRecord(records.entry, change, clients);
    if (isWritten) await announce(change.value, clients);
    return isWritten;
  }
  return (await pMap(due, reissue, { concurrency })).every(Boolean);
}

/** Tells whether the catalog had any file wrong. */
async function sendHints(
  source: string,
  { listed, listedAt }: Listing,
  catalogued: SourceScan,
  clients: Clients,
): Promise<boolean> {
  const hints = [...new Set([...listed.keys(), ...catalogued.keys()])].flatMap((path): Omit<Hint, "version"> | [] => {
    const file = catalogued.get(path);
    if (!file?.entry || file.mustRewrite || file.version !== listed.get(path))
      return { source, path, found: { at: listedAt, revision: file?.revision ?? 0, listed: listed.get(path) } };
    return isRecheckDue(file.entry, listedAt, clients.config.reconcileEvery) ? { source, path, recheck: true } : [];
  });
  await pMap(hints, (hint) => sendHint(clients.bus, hint), { concurrency });
  const files = hints.filter(({ found }) => found).length;
  if (files > 0) clients.log.info({ source, files }, "found files to bring up to date");
  return files > 0;
}

/** Reads `count` parts, and any beyond them that a larger listing left. */
async function readIndex(source: string, count: number, clients: Clients): Promise<Stored<IndexPart>[]> {
  const published: Stored<IndexPart>[] = [];
  for (;;) {
    const part = await readRecord(records.indexPart, { source, part: published.length }, clients);
    if (!part.bytes && published.length >= count) return published;
    published.push(part);
  }
}

/** It writes all the parts or none, so that the first has the generation of all. */
async function writeIndex(source: string, parts: IndexPart[], foundChange: boolean, clients: Clients): Promise<void> {
  const [published, generation] = [await readIndex(source, parts.length, clients), parts[0]?.generation ?? 0];
  const isNews = foundChange || parts.some((part, at) => !alreadySays(published[at] ?? {}, part, clients));
  const older = [...published.entries()].filter(([, { value }]) => (value?.generation ?? 0) < generation);
  for (const [at, { write }] of older) if (isNews && parts[at]) await write(parts[at]);
  for (const [part, { revision }] of older.toReversed())
    if (!parts[part]) await clients.catalog.forget(records.indexPart.key({ source, part }), revision);
}
