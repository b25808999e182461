import pMap from "p-map";
import { openArchive } from "../../clients/buckets/open.ts";
import { subscribe } from "../../clients/nats/subscribe.ts";
import { type AuditEvent, auditEvents } from "../../rules/holders/audit-trail.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { eventType, type HallpassEvent } from "../../schemas/messages/events.ts";
import { unitMs } from "../../schemas/time.ts";
import { warn } from "../output/print.ts";
import { observerOf } from "./connect.ts";
import { objectsIn, readArchived } from "./past.ts";

/** Gives `visit` a cluster's decisions from the event stream, and from the archive, which also has older ones. One may come twice. */
export async function readAuditTrail(
  config: PipelineConfig,
  cluster: string,
  since: Date,
  visit: (event: AuditEvent) => void,
): Promise<void> {
  const take = (event: HallpassEvent) => {
    if (isOnAuditTrail(event) && event.data.cluster === cluster && Date.parse(event.time) >= since.getTime())
      visit(event);
  };
  for (const name of auditEvents)
    for await (const event of await subscribe({ ...observerOf(config), types: [name], since, follow: false }))
      take(event);

  if (!config.archive) return warn("there is no archive, so only the events that NATS still has were read");
  const archive = await openArchive(config.archive);
  const objects = await objectsIn(archive, "decisions");
  const wanted = objects.filter((it) => it.cluster === cluster && it.time + unitMs.m > since.getTime());
  await pMap(wanted, async (object) => (await readArchived(archive, object)).forEach(take), { concurrency: 16 });
}

function isOnAuditTrail(event: HallpassEvent): event is AuditEvent {
  return auditEvents.some((name) => eventType(name) === event.type);
}
