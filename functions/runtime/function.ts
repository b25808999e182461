import type { Archive, Bucket, WritableBucket } from "../../clients/buckets/bucket.ts";
import type { Log } from "../../clients/logs/log.ts";
import type { Bus } from "../../clients/nats/bus.ts";
import type { ServerClock } from "../../clients/nats/server-clock.ts";
import type { Store } from "../../clients/nats/store.ts";
import type { StoredMessage } from "../../clients/nats/stream-reader.ts";
import type { Registry } from "../../clients/registry/registry.ts";
import type { Keyring } from "../../rules/catalog/keys.ts";
import type { PipelineKeys } from "../../rules/catalog/pipeline-keys.ts";
import type { ExportPlan } from "../../rules/export/plan.ts";
import type { Trust } from "../../rules/upload/trust.ts";
import type { SecretGroup } from "../../schemas/config/aws.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { AdvisoryLibrary } from "./advisories.ts";

export interface Source {
  config: SourceConfig;
  bucket: Bucket;
  trust: Trust;
  trustHash: string;
}

export interface Export {
  name: string;
  plan: ExportPlan;
  bucket: WritableBucket;
}

/** All that a function can reach. It knows nothing else of its host. */
export interface Clients {
  config: PipelineConfig;
  keys: PipelineKeys;
  sources: ReadonlyMap<string, Source>;
  exports: ReadonlyMap<string, Export>;
  /** What each export holds, for a function that may not write to it. */
  exportPlans: readonly Omit<Export, "bucket">[];
  /** By host. No other registry can be reached. */
  registries: ReadonlyMap<string, Registry>;
  /** Each cluster's key for its reports, by its name. */
  reportKeys: ReadonlyMap<string, Keyring>;
  archive: Archive;
  advisories: AdvisoryLibrary | undefined;
  bus: Bus;
  /** A stream's messages from a time on, to the newest. */
  storedSince(stream: string, time: number): AsyncIterable<StoredMessage>;
  catalog: Store;
  state: Store;
  log: Log;
  /** For a host to keep in step. */
  clock: Pick<ServerClock, "aheadMs" | "sync">;
  /** By NATS's clock, so that all functions have the same one. */
  now(): number;
}

interface Message {
  subject: string;
  data: Uint8Array;
  /** When its queue took it. */
  storedAt: number;
}

export interface Trigger<Event> {
  type: "bucket" | "subject" | "schedule";
  /** Where its messages wait. */
  stream: string;
  subject: string;
  /** A message may hold any number of events. */
  decode(message: Message, clients: Clients): Event[];
}

/** What a function may use beside NATS. On AWS it is given nothing else. */
export type Use = Exclude<SecretGroup, "connection">;

interface Definition<Event> {
  name: string;
  uses: readonly Use[];
  on: Trigger<Event>;
  /** It must be idempotent: events come at least once, late and out of order. */
  handle(event: Event, clients: Clients): Promise<void>;
}

export interface PipelineFunction extends Omit<Definition<unknown>, "handle"> {
  /** Throws `invalid` or `untrusted` for a message that no retry would help. */
  run(message: Message, clients: Clients): Promise<void>;
}

export function defineFunction<Event>({ name, uses, on, handle }: Definition<Event>): PipelineFunction {
  return {
    name,
    uses,
    on,
    run: async (message, clients) => allOf(on.decode(message, clients).map((event) => handle(event, clients))),
  };
}

/** Lets every task finish, so that one failure holds up no other, and then throws with all their errors. */
export async function allOf(tasks: Promise<unknown>[]): Promise<void> {
  const errors = (await Promise.allSettled(tasks)).flatMap((result) =>
    result.status === "rejected" ? [result.reason] : [],
  );
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}

/** During a change of configuration another worker may know the source, so this is worth a retry. */
export function sourceNamed(name: string, { sources }: Clients): Source {
  const source = sources.get(name);
  if (!source) throw new HallpassError("unavailable", `the configuration has no source named ${name}`);
  return source;
}
