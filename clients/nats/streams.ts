import { DiscardPolicy, NatsError, nanos, RetentionPolicy, type StreamConfig } from "nats";
import { streams, subjects } from "../../schemas/subjects.ts";
import type { Connection } from "./connection.ts";

const dayMs = 24 * 60 * 60 * 1000;

const definitions: (Partial<StreamConfig> & { name: string })[] = [
  // `reconcile` finds again whatever these bounds drop.
  {
    name: streams.work,
    subjects: [subjects.work],
    retention: RetentionPolicy.Workqueue,
    max_msgs: 1_000_000,
    max_age: nanos(dayMs),
  },
  { name: streams.deadLetters, subjects: [subjects.deadLetters("*")], max_msgs: 10_000, max_age: nanos(14 * dayMs) },
  // A key-value bucket, spelt out as the stream that it is.
  {
    name: streams.catalog,
    subjects: [subjects.catalogStore(">")],
    max_msgs_per_subject: 1,
    discard: DiscardPolicy.New,
    allow_direct: true,
    allow_rollup_hdrs: true,
    deny_delete: true,
    republish: { src: subjects.catalogStore(">"), dest: subjects.catalogUpdates(">") },
  },
];

/** Creates the streams that are missing. One that exists keeps its settings, which an operator may have tuned. */
export async function ensureStreams({ nats }: Connection, replicas: number): Promise<void> {
  const manager = await nats.jetstreamManager();
  for (const definition of definitions) {
    await manager.streams.info(definition.name).catch((error: unknown) => {
      if (apiErrorCode(error) !== apiErrors.streamNotFound) throw error;
      return manager.streams.add({ ...definition, num_replicas: replicas });
    });
  }
}

export const apiErrors = { noMessage: 10037, streamNotFound: 10059, wrongLastSequence: 10071 } as const;

export function apiErrorCode(error: unknown): number | undefined {
  return error instanceof NatsError ? error.api_error?.err_code : undefined;
}
