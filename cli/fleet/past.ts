import pMap from "p-map";
import type { Archive } from "../../clients/buckets/bucket.ts";
import { openArchive } from "../../clients/buckets/open.ts";
import { subscribe } from "../../clients/nats/subscribe.ts";
import { type ArchivedObject, minuteOf, objectAt, topFolders } from "../../rules/archive/layout.ts";
import { maxObjectBytes, unpackLines } from "../../rules/archive/lines.ts";
import { lastHoldings } from "../../rules/archive/past.ts";
import { collect } from "../../rules/collections/lists.ts";
import { printable } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { StorageLocation } from "../../schemas/config/source-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { eventHeader, type HallpassEvent, hallpassEvent } from "../../schemas/messages/events.ts";
import { warn } from "../output/print.ts";
import { observerOf } from "./connect.ts";

/** Far longer than an event takes to be stored. */
const overlapMs = 10 * 60_000;

/** Reads what the archive knows up to a moment. NATS is asked only for what is too recent to be there. */
export async function readPastEvents(
  config: PipelineConfig,
  place: StorageLocation,
  at: number,
): Promise<HallpassEvent[]> {
  const archive = await openArchive(place);

  const [changes, holdings] = await Promise.all([objectsIn(archive, "changes"), objectsIn(archive, "holdings")]);
  const wanted = [...changes.filter(({ time }) => time <= at), ...lastHoldings(holdings, at)];
  const events = (await pMap(wanted, (it) => readArchived(archive, it), { concurrency: 16 })).flat();

  const newest = [...changes, ...holdings].reduce((latest, { time }) => Math.max(latest, time), 0);
  if (newest === 0)
    warn(
      `the archive ${printable(place.url ?? place.folder ?? "", 1024)} is empty. If the workers write elsewhere, give --archive`,
    );
  const recent = newest > at + overlapMs ? [] : await readRecent(config, Math.max(0, Math.min(newest, at) - overlapMs));
  const all = [...new Map([...events, ...recent].map((event) => [event.id, event])).values()];
  if (all.length === 0 && newest === 0)
    throw new HallpassError("invalid", "Nothing is on record, so there is no answer.");
  return all;
}

export async function objectsIn(archive: Archive, topFolder: keyof typeof topFolders): Promise<ArchivedObject[]> {
  return collect(await archive.pathsBelow(`${topFolder}/`), objectAt);
}

export async function linesOf(archive: Archive, path: string): Promise<unknown[]> {
  return unpackLines(path, (await archive.read(path, maxObjectBytes))?.bytes ?? new Uint8Array());
}

export async function readArchived(archive: Archive, { path }: ArchivedObject): Promise<HallpassEvent[]> {
  return (await linesOf(archive, path)).flatMap((line) => eventIn(line, path));
}

/** A later release may add types. A line of a type that we know must be whole, or the answer could be wrong. */
function eventIn(line: unknown, path: string): HallpassEvent[] {
  const [event, header] = [hallpassEvent.safeParse(line).data, eventHeader.safeParse(line).data];
  if (event) return [event];
  if (header && !minuteOf(header)) return [];
  throw new HallpassError(
    "invalid",
    `${path} in the archive has a line that is not an event. Restore it from an earlier version.`,
  );
}

async function readRecent(config: PipelineConfig, since: number): Promise<HallpassEvent[]> {
  const events: HallpassEvent[] = [];
  try {
    for (const name of [...topFolders.changes, ...topFolders.holdings]) {
      const stored = await subscribe({ ...observerOf(config), types: [name], since: new Date(since), follow: false });
      for await (const event of stored) events.push(event);
    }
  } catch (error) {
    warn(`the last minutes may be missing, since they are in NATS alone: ${messageOf(error)}`);
  }
  return events;
}
