import type { EventName } from "../../schemas/messages/event-names.ts";
import { type EventData, eventType } from "../../schemas/messages/events.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import { sha256 } from "../catalog/keys.ts";
import { printable } from "../text/printable.ts";

/** An event, ready for the bus. */
export interface Outgoing {
  subject: string;
  id: string;
  data: Uint8Array;
}

interface Occasion {
  /** What tells it from others of its name about the same source or cluster. A repeat has the same. */
  key: unknown[];
  subject: string;
  time: number;
}

export function makeEvent<Name extends EventName>(name: Name, occasion: Occasion, data: EventData<Name>): Outgoing {
  const about: EventData<EventName> = data;
  const source =
    "cluster" in about ? `/clusters/${about.cluster}` : "source" in about ? `/sources/${about.source}` : "/fleet";
  const scope = source.slice(source.lastIndexOf("/") + 1);
  const id = sha256(JSON.stringify([name, scope, ...occasion.key])).slice(0, 32);
  const event = {
    specversion: "1.0",
    id,
    source,
    type: eventType(name),
    // CloudEvents allows no control characters in an attribute.
    subject: printable(occasion.subject, 1100),
    time: new Date(occasion.time).toISOString(),
    datacontenttype: "application/json",
    data,
  };
  return { subject: subjects.events(name, scope), id, data: Buffer.from(JSON.stringify(event)) };
}

/** It is the same event however often the record is signed again. */
export function revocationEvent({ target, lifted, reason, by, at }: Revocation): Outgoing {
  return makeEvent(
    lifted ? "lifted" : "revoked",
    { key: [target, at], subject: target, time: at },
    { target, reason, by },
  );
}
