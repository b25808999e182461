import { MiB } from "../../schemas/limits.ts";
import { streams } from "../../schemas/nats/subjects.ts";

export type StreamName = (typeof streams)[keyof typeof streams];

/** Each stream's part of the room that they have together, and the most that it has a use for. */
const shares: Record<StreamName, { part: number; maxBytes?: number; keepsAnEighth?: boolean }> = {
  [streams.catalog]: { part: 4 / 32, keepsAnEighth: true },
  [streams.state]: { part: 8 / 32, keepsAnEighth: true },
  [streams.events]: { part: 8 / 32 },
  [streams.reports]: { part: 3 / 32 },
  [streams.work]: { part: 2 / 32 },
  [streams.deadLetters]: { part: 1 / 32 },
  [streams.runtimeReports]: { part: 2 / 32, maxBytes: 256 * MiB },
  [streams.runtimeEvents]: { part: 4 / 32, maxBytes: 512 * MiB },
};

/** The largest message fits in this. */
export const leastStreamBytes = 2 * MiB;

/** More than the error in measuring the free room, so that limits come to rest. */
const worthGrowing = 1.25;

export interface StreamRoom {
  name: StreamName;
  exists: boolean;
  usedBytes: number;
  /** Absent if the stream is missing, or has never had a limit that was fitted to the disk. */
  limit?: { bytes: number; isOurs: boolean };
}

/**
 * The limits to set, given the room that is neither reserved nor used. The streams get half of what there is. The rest
 * is for what NATS does not count, such as deleted messages in a block and a cluster's logs, and for its default limit
 * being lower after a restart. No limit is lowered, and a first limit is on top of what is stored, so nothing is lost.
 */
export function planLimits(all: StreamRoom[], freeBytes: number): Map<StreamName, number> {
  const [reserved, unlimited] = [reservedByUs(all), all.filter(({ limit }) => !limit)];
  const pool = (freeBytes + reserved) / 2;
  if (unlimited.length > 0) {
    const parts = unlimited.reduce((total, { name }) => total + shares[name].part, 0);
    const affordable = Math.min(pool, freeBytes / 2 / parts);
    // With so little left, a limit would freeze the catalog at its size, if NATS granted it at all.
    const fitting = unlimited.filter(({ exists }) => !exists || freeBytes >= all.length * leastStreamBytes);
    return new Map(fitting.map(({ name, usedBytes }) => [name, firstLimit(name, usedBytes, affordable, freeBytes)]));
  }
  if (freeBytes < reserved) return new Map();
  const growing = all.filter(({ name, limit }) => limit?.isOurs && shareOf(name, pool) > limit.bytes);
  return new Map(growing.map(({ name }) => [name, shareOf(name, pool)]));
}

/** How much must be free before a new plan is worth the measuring. Nothing, if no room would change a limit. */
export function freeBytesToReplan(all: StreamRoom[]): number | undefined {
  if (all.some(({ limit }) => !limit)) return 0;
  const pools = all.flatMap(({ name, limit }) => {
    const { part, maxBytes = Number.POSITIVE_INFINITY } = shares[name];
    return limit?.isOurs && limit.bytes < maxBytes ? (limit.bytes * worthGrowing) / part : [];
  });
  const reserved = reservedByUs(all);
  return pools.length > 0 ? Math.max(reserved * worthGrowing, 2 * Math.min(...pools) - reserved) : undefined;
}

/** What a key-value bucket stores already must not count against the eighth that it keeps in reserve. */
function firstLimit(name: StreamName, usedBytes: number, pool: number, freeBytes: number): number {
  const { keepsAnEighth, maxBytes = Number.POSITIVE_INFINITY } = shares[name];
  const reserve = keepsAnEighth ? Math.floor(Math.min(usedBytes / 7, freeBytes / 8)) : 0;
  return Math.min(maxBytes, usedBytes + reserve + shareOf(name, pool));
}

/** Release 0.1.0 gave a runtime stream all that it has a use for, whatever the disk's size. */
export function isUnfitted(name: StreamName, bytes: number): boolean {
  return bytes === shares[name].maxBytes;
}

function shareOf(name: StreamName, pool: number): number {
  const { part, maxBytes = Number.POSITIVE_INFINITY } = shares[name];
  return Math.min(maxBytes, Math.max(leastStreamBytes, Math.floor(pool * part)));
}

function reservedByUs(all: StreamRoom[]): number {
  return all.reduce((total, { limit }) => total + (limit?.isOurs ? limit.bytes : 0), 0);
}
