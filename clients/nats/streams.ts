import { DiscardPolicy, type JetStreamManager, nanos, RetentionPolicy, type StreamConfig, type StreamInfo } from "nats";
import { eventRepeatMs, limits } from "../../schemas/limits.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { addStream } from "./add-stream.ts";
import { apiErrors, isNoRoom, unless } from "./api-errors.ts";
import type { Connection } from "./connection.ts";
import { ScratchStreams } from "./scratch.ts";
import { refuseOldCluster } from "./server-version.ts";
import { freeBytesToReplan, isUnfitted, planLimits, type StreamName, type StreamRoom } from "./stream-limits.ts";
import { Turn } from "./turn.ts";

type Definition = Partial<StreamConfig> & { name: StreamName };

/** A key-value bucket, spelt out as the stream that it is. */
const bucket = {
  max_msgs_per_subject: 1,
  discard: DiscardPolicy.New,
  allow_direct: true,
  allow_rollup_hdrs: true,
  deny_delete: true,
};

// Each also gets a limit in bytes, which depends on the room that NATS has.
const definitions: Definition[] = [
  // `reconcile` finds again whatever these bounds drop.
  {
    name: streams.work,
    subjects: [subjects.work],
    retention: RetentionPolicy.Workqueue,
    max_msgs: 1_000_000,
    max_age: nanos(unitMs.d),
  },
  {
    name: streams.deadLetters,
    subjects: [subjects.deadLetters("*")],
    max_msgs: 100_000,
    max_msgs_per_subject: 5000,
    max_age: nanos(14 * unitMs.d),
    allow_direct: true,
  },
  // These two are bounded by subject, so that one cluster's flood pushes out only its own messages.
  {
    name: streams.reports,
    subjects: [subjects.reports("*", "*")],
    retention: RetentionPolicy.Workqueue,
    max_msgs: 1_000_000,
    max_msgs_per_subject: 500,
    max_msg_size: limits.reportBytes,
    // When all of it is full, a cluster that is refused tries again, and counts the decisions that it has to drop.
    discard: DiscardPolicy.New,
    max_age: nanos(unitMs.d),
  },
  {
    name: streams.events,
    subjects: [subjects.events("*", "*")],
    max_msgs: 20_000_000,
    max_msgs_per_subject: 50_000,
    max_age: nanos(7 * unitMs.d),
    duplicate_window: nanos(eventRepeatMs),
    allow_direct: true,
  },
  // A full queue refuses, and so pushes back as far as the nodes, which count what they drop.
  {
    name: streams.runtimeReports,
    subjects: [subjects.runtimeReports("*")],
    retention: RetentionPolicy.Workqueue,
    // So many of the largest reports leave room for other clusters.
    max_msgs_per_subject: 200,
    discard: DiscardPolicy.New,
    discard_new_per_subject: true,
  },
  {
    name: streams.runtimeEvents,
    subjects: [subjects.runtimeEvents("*")],
    max_age: nanos(unitMs.d),
    duplicate_window: nanos(2 * 60_000),
    allow_direct: true,
  },
  {
    ...bucket,
    name: streams.state,
    subjects: [subjects.stateStore(">")],
    max_msgs: 10_000_000,
    max_age: nanos(30 * unitMs.d),
  },
  {
    ...bucket,
    name: streams.catalog,
    subjects: [subjects.catalogStore(">")],
    max_msgs: 1_000_000,
    republish: { src: subjects.catalogStore(">"), dest: subjects.catalogUpdates(">") },
  },
];

/** A worker's functions all ask at once, and would measure against each other. */
const underWay = new WeakMap<Connection, Promise<void>>();

/**
 * Every host of functions starts here. It creates the streams that are missing, and fits their limits in bytes to NATS's storage.
 * Their other settings stay, as does a limit that an operator has set.
 */
export function ensureStreams(connection: Connection, replicas: number): Promise<void> {
  const work = underWay.get(connection) ?? setUp(connection, replicas).finally(() => underWay.delete(connection));
  underWay.set(connection, work);
  return work;
}

/** For a command. A revocation must not wait for a better limit, or for another's turn at setting one. */
export async function createMissingStreams(connection: Connection, replicas: number): Promise<void> {
  refuseOldCluster(connection.nats.info);
  const found = await findStreams(await connection.nats.jetstreamManager());
  if (found.some(({ info }) => !info)) await ensureStreams(connection, replicas);
}

async function setUp({ nats }: Connection, replicas: number): Promise<void> {
  const manager = await nats.jetstreamManager();
  refuseOldCluster(nats.info);
  // Another process may have been measuring too, so that this one found too little.
  for (let round = 0; round < 3; round++) {
    const found = await findStreams(manager);
    // A better limit takes every replica's server, so work goes on without it. `doctor` tells of one that is lacking.
    const hasChanged = await refit(manager, found, replicas, Boolean(nats.info?.cluster)).catch((error: unknown) => {
      if (found.some(({ info }) => !info)) throw error;
    });
    if (!hasChanged) return;
  }
}

/** A cluster grants room by what its servers last told it, and so at first grants again what has just been reserved. */
const clusterLagMs = 2000;

interface Found {
  definition: Definition;
  info: StreamInfo | undefined;
}

function findStreams({ streams }: JetStreamManager): Promise<Found[]> {
  return Promise.all(
    definitions.map(async (definition) => ({
      definition,
      info: await streams.info(definition.name).catch(unless(apiErrors.streamNotFound)),
    })),
  );
}

/** Gives whether a limit has changed, which may be the work of a process that had its turn first. */
async function refit(
  manager: JetStreamManager,
  found: Found[],
  replicas: number,
  isCluster: boolean,
): Promise<boolean> {
  const [wanted, scratch] = [freeBytesToReplan(found.map(roomOf)), new ScratchStreams(manager, replicas)];
  await scratch.sweep();
  if (wanted === undefined || !(await scratch.canReserve(wanted))) return false;
  if (isCluster && wanted > 0) await systemClock.sleep(clusterLagMs);
  return new Turn(manager, replicas).with(async () => {
    const latest = await findStreams(manager);
    const isOutdated = latest.some((it, at) => it.info?.config.max_bytes !== found[at]?.info?.config.max_bytes);
    return isOutdated || fitLimits(manager, latest, replicas);
  });
}

async function fitLimits(manager: JetStreamManager, found: Found[], replicas: number): Promise<boolean> {
  const [rooms, scratch] = [found.map(roomOf), new ScratchStreams(manager, replicas)];
  const reservedBy = ({ info }: Found) => Math.max(0, info?.config.max_bytes ?? 0);
  const unplanned = found.filter((it) => !roomOf(it).limit);
  const unused = unplanned.reduce((total, it) => total + reservedBy(it) - roomOf(it).usedBytes, 0);
  const plan = planLimits(rooms, (await scratch.reservableBytes()) + unused);
  // Those that give room back go first.
  for (const it of found.toSorted((a, b) => reservedBy(b) - reservedBy(a))) {
    const bytes = plan.get(it.definition.name);
    if (bytes === undefined) continue;
    // The room may be held for a moment by another's measuring, and a cluster is slow to learn that ours is over.
    const shouldRetry = (error: unknown, failures: number) => isNoRoom(error) && failures <= 5;
    await retry(() => setLimit(manager, it, bytes, replicas), { clock: systemClock, shouldRetry });
  }
  return plan.size > 0;
}

async function setLimit(manager: JetStreamManager, { definition, info }: Found, bytes: number, replicas: number) {
  const { name, discard = DiscardPolicy.Old } = definition;
  const limit = { max_bytes: bytes, description: noteOf(bytes) };
  if (info) await manager.streams.update(name, info.config.max_bytes > 0 ? limit : { ...limit, discard });
  else
    await addStream(manager, { ...definition, ...limit, num_replicas: replicas }).catch(
      unless(apiErrors.streamNameInUse),
    );
}

/** It tells our limit from an operator's. NATS 2.9 has no metadata, so this is the stream's description. */
function noteOf(bytes: number): string {
  return `${notePrefix}${bytes}, and raises it as the storage grows. Any other value stays.`;
}

const notePrefix = "Hallpass set max_bytes to ";

function roomOf({ definition: { name }, info }: Found): StreamRoom {
  if (!info) return { name, exists: false, usedBytes: 0 };
  const { max_bytes: bytes, description = "" } = info.config;
  const isSet = description.startsWith(notePrefix) || (bytes > 0 && !isUnfitted(name, bytes));
  return {
    name,
    exists: true,
    usedBytes: info.state.bytes,
    limit: isSet ? { bytes, isOurs: description === noteOf(bytes) } : undefined,
  };
}

/** The messages that no function has finished with. */
export async function countWaiting({ nats }: Connection): Promise<number> {
  const manager = await nats.jetstreamManager({ checkAPI: false });
  const queues = await Promise.all([streams.work, streams.reports].map((name) => manager.streams.info(name)));
  return queues.reduce((total, { state }) => total + state.messages, 0);
}
