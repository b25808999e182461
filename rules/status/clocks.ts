import type { WrongClock } from "../../schemas/output/status.ts";
import { writtenAt } from "../../schemas/records/catalog.ts";
import type { ClusterStatus, WorkerClock, WorkerSettings } from "../../schemas/records/state.ts";
import { isoTime, toTheSecond, unitMs } from "../../schemas/time.ts";
import { highestOf } from "../catalog/floors.ts";
import { printable } from "../text/printable.ts";
import { type ClockReading, describeClock, isFarOff } from "./doctor/clocks.ts";
import { span } from "./doctor/verdict.ts";
import type { FleetRecords } from "./records.ts";

/** How long a record may take from its writer to NATS's disk. */
const transitMs = 2000;
/** How long a worker's clock is still named after it was last seen wrong. */
const rememberedMs = unitMs.h;
const maxWorkerClocks = 16;

type Reading = Omit<ClockReading, "whose">;

/** The wrong clocks to keep on record, once a worker has read its own. */
export function withWorkerClock(known: WorkerClock[] | undefined, own: WorkerClock): WorkerClock[] | undefined {
  const recent = (known ?? []).filter(({ seenAt }) => own.seenAt - seenAt < rememberedMs);
  const clocks = isFarOff({ ...own, errorMs: transitMs })
    ? [own, ...recent.filter(({ host }) => host !== own.host)]
    : recent;
  return clocks.length > 0 ? clocks.slice(0, maxWorkerClocks) : undefined;
}

/** Of the worker that renewed the record. One that does not say dates the record by its own clock. */
export function workerReading({ aheadMs, seenAt }: WorkerSettings, storedAt: number): Reading {
  return { aheadMs: aheadMs || seenAt - storedAt, errorMs: transitMs };
}

/** The worse of a cluster's two clocks in its newest report, whose generation is its time unless that was once ahead. */
export function agentReading(shards: readonly ClusterStatus[]): (Reading & { seenAt: number }) | undefined {
  const [newest] = shards.toSorted((a, b) => b.heardAt - a.heardAt);
  if (!newest) return undefined;
  const { report, heardAt } = newest;
  const apiServer = (report.sentAt ?? report.generation) - heardAt;
  const machine = apiServer + (report.machineAheadMs ?? 0);
  return {
    aheadMs: Math.abs(machine) > Math.abs(apiServer) ? machine : apiServer,
    errorMs: transitMs,
    seenAt: heardAt,
  };
}

type Sighting = Reading & Pick<WrongClock, "of" | "name"> & { whose: string; seenAt: number };

/** Each clock that is far from NATS's. */
export function wrongClocks(fleet: FleetRecords): WrongClock[] {
  const sighted = [...sightings(fleet)]
    .filter((it) => isFarOff(it) && fleet.now - it.seenAt < rememberedMs)
    .map(({ of, name, seenAt, ...reading }) => {
      const what = describeClock(reading, "NATS", `was, at ${toTheSecond(seenAt)},`);
      const message = `${what} Synchronize both, as with NTP.`;
      return { of, name, aheadMs: reading.aheadMs, seenAt: isoTime(seenAt), message };
    });
  return [...sighted, ...misdatedCatalog(fleet)];
}

function* sightings(fleet: FleetRecords): Iterable<Sighting> {
  const { workers, statuses, aheadMs = 0, now } = fleet;
  yield { of: "command", name: null, whose: "this machine", aheadMs, errorMs: transitMs, seenAt: now };
  for (const { host, ...clock } of workers?.clocks ?? [])
    yield { of: "worker", name: host, whose: `the worker on ${printable(host)}`, errorMs: transitMs, ...clock };
  if (workers && !workers.aheadMs) {
    const reading = workerReading(workers, workers.storedAt);
    yield { of: "worker", name: null, whose: "a worker", ...reading, seenAt: workers.storedAt };
  }
  for (const [name, shards] of statuses) {
    const reading = agentReading(shards);
    if (reading) yield { of: "cluster", name, whose: `the cluster ${name}`, ...reading };
  }
}

/** A worker that goes by its own clock leaves this behind. Generations that were raised on purpose do not count. */
function misdatedCatalog({ entries, indexes, now }: FleetRecords): WrongClock[] {
  const dates = [
    ...entries.map(({ value }) => writtenAt(value)),
    ...indexes.map(({ value }) => (value.floor ? 0 : value.generation)),
  ];
  const aheadMs = highestOf([now, ...dates]) - now;
  if (!isFarOff({ aheadMs, errorMs: transitMs })) return [];
  const message = `A worker's clock has been ahead of that of NATS, and has dated the catalog ${span(aheadMs)} ahead. Changes arrive all the same.`;
  return [{ of: "catalog", name: null, aheadMs, seenAt: isoTime(now), message }];
}
