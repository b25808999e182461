import { systemClock } from "../../clients/control/clock.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { isCatalogued } from "../../rules/documents/file-names.ts";
import { afterListing } from "../../rules/status/source-status.ts";
import { compareText } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { afterFilesSeen, fillsSource } from "../../rules/upload/emptying.ts";
import { addressOf } from "../../schemas/config/source-config.ts";
import { messageOf, Postponed } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import type { SourceStatus } from "../../schemas/records/state.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";
import { type Baseline, placeOf, readBaseline, recordIfEmptied } from "../verify/emptying.ts";
import { listAtRest } from "../verify/remains.ts";
import type { CatalogFile } from "./scan.ts";

// `hallpass doctor` may run where a bucket cannot be reached, so the workers record how they fare with it.

export interface Listing {
  /** Each document's version, by path. */
  listed: Map<string, string>;
  listedAt: number;
  /** It is empty because the whole source went at once. */
  emptied: true | undefined;
  before: Baseline;
  place: string;
}

const reasonOf = (error: unknown) => printable(messageOf(error), 600);

export async function listSource(source: Source, clients: Clients): Promise<Listing> {
  const listedAt = clients.now();
  const before = await readBaseline(source, clients);
  const { listed, place } = await listDocuments(source, before, clients);
  const isEmptied = ![...listed.keys()].some(fillsSource) && (await recordIfEmptied(source, before, clients));
  return { listed, listedAt, emptied: isEmptied || undefined, before, place };
}

async function listDocuments(source: Source, { status }: Baseline, clients: Clients) {
  const id = { source: source.config.name };
  const list = async () => new Map([...(await source.bucket.list())].filter(([path]) => isCatalogued(path)));
  try {
    const [place, listed] = [await placeOf(source), await list()];
    // An index made halfway through an emptying would pass off the first half as ordinary deletions.
    const hasShrunk = listed.size < (status?.listing?.files ?? 0);
    return { place, listed: hasShrunk ? await listAtRest(listed, list, systemClock) : listed };
  } catch (error) {
    await updateRecord(records.sourceStatus, id, (stored) => ({ ...stored, ...id, error: reasonOf(error) }), clients);
    throw error;
  }
}

export function recordListing(
  { config, bucket }: Source,
  { listed, listedAt, before, place }: Listing,
  catalogued: Map<string, CatalogFile>,
  clients: Clients,
): Promise<void> {
  const { name: source, signedBy } = config;
  const pending = [...listed.keys()].filter((path) => catalogued.get(path)?.version !== listed.get(path));
  const listing = {
    startedAt: listedAt,
    files: listed.size,
    // A signed source's versions have another form.
    place: sha256(JSON.stringify([...addressOf(config), signedBy && "signed"])),
    content: sha256(JSON.stringify([...listed].sort(([a], [b]) => compareText(a, b)))),
  };
  const isFilled = [...listed.keys()].some(fillsSource);
  const awaitsRemovals = [...catalogued].some(([path, { version }]) => version !== undefined && !listed.has(path));
  async function next(stored: SourceStatus | undefined): Promise<SourceStatus> {
    // The right to list is not the right to read. Only a file that was pending last time too is worth a try.
    const stuck = pending.find((path) => path === stored?.listing?.pending);
    const error = stuck === undefined ? undefined : await whyUnreadable(bucket, stuck);
    const status = afterListing(
      stored,
      { source, error, listing: { ...listing, pending: stuck ?? pending[0] } },
      clients.now(),
    );
    return isFilled ? afterFilesSeen(status, before.status, { place, awaitsRemovals }) : status;
  }
  return updateRecord(records.sourceStatus, { source }, next, clients);
}

function whyUnreadable(bucket: Source["bucket"], path: string): Promise<string | undefined> {
  return bucket.read(path, 0).then(
    () => undefined,
    (error: unknown) => (error instanceof Postponed ? undefined : reasonOf(error)),
  );
}
