import { HallpassError } from "../../schemas/errors.ts";
import { type EventName, eventNames } from "../../schemas/event-names.ts";
import { type HallpassEvent, hallpassEvent } from "../../schemas/events.ts";
import { dnsLabel } from "../../schemas/names.ts";
import { streams, subjects } from "../../schemas/subjects.ts";
import { jsonOrNothing } from "../json.ts";
import { silentLog } from "../logs/silent.ts";
import { Connection } from "./connection.ts";
import { StreamTail } from "./stream-tail.ts";

export interface SubscribeOptions<Name extends EventName = EventName> {
  /** One or more NATS servers, separated by commas. */
  url: string;
  /** The file of an NKey seed, or a `.creds` file. The observer's is enough. */
  credentials?: string;
  /** The file of the servers' certificate authority. */
  ca?: string;
  /** Only these events. */
  types?: readonly Name[];
  /** Only the events about this cluster. Give this or `source`, not both. */
  cluster?: string;
  /** Only the events about this source's files. */
  source?: string;
  /** Replay what was stored from this time on. Without it, only new events come. */
  since?: Date;
  /** With `false`, end at the newest stored event. */
  follow?: boolean;
  /** Ends the subscription quietly. So does leaving the loop. */
  signal?: AbortSignal;
}

/**
 * Resolves once it is listening, to the events in the order in which they were stored. It rides out a lost connection
 * without missing any. Events of a type that this release does not know are passed over.
 */
export async function subscribe<Name extends EventName = EventName>(
  options: SubscribeOptions<Name>,
): Promise<AsyncIterable<HallpassEvent<Name>>> {
  const filter = filterFor(options);
  if (Number.isNaN(options.since?.getTime())) throw new HallpassError("usage", "Give a valid date for since.");
  const connection = await Connection.open(options, { name: "hallpass subscriber", log: silentLog });
  try {
    const tail = await StreamTail.open(connection, { ...options, stream: streams.events, filter });
    return eventsIn(tail, connection, options);
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function filterFor({ types, cluster, source }: SubscribeOptions): string {
  const unknown = types?.find((name) => !eventNames.includes(name));
  if (unknown) throw new HallpassError("usage", `No event is named ${unknown}. Choose from ${eventNames.join(", ")}.`);
  if (cluster !== undefined && source !== undefined)
    throw new HallpassError("usage", "Give a cluster or a source, not both.");
  const scope = cluster ?? source;
  if (scope !== undefined && !dnsLabel.safeParse(scope).success) {
    throw new HallpassError("usage", `${JSON.stringify(scope)} is not the name of a cluster or a source.`);
  }
  return subjects.events((types?.length === 1 && types[0]) || "*", scope ?? "*");
}

async function* eventsIn<Name extends EventName>(
  tail: StreamTail,
  connection: Connection,
  { types, cluster, source }: SubscribeOptions<Name>,
): AsyncIterable<HallpassEvent<Name>> {
  // A cluster and a source may have the same name.
  const origin = cluster ? `/clusters/${cluster}` : source && `/sources/${source}`;
  const isWanted = (event: HallpassEvent): event is HallpassEvent<Name> =>
    (!origin || event.source === origin) && (types?.some((name) => event.type === `io.hallpass.${name}.v1`) ?? true);
  try {
    for await (const { data } of tail) {
      const event = hallpassEvent.safeParse(jsonOrNothing(Buffer.from(data).toString())).data;
      if (event && isWanted(event)) yield event;
    }
  } finally {
    await connection.close();
  }
}
