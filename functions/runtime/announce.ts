import type { Outgoing } from "../../rules/events/event.ts";
import { fileEvents } from "../../rules/events/file-events.ts";
import type { Entry } from "../../schemas/records/catalog.ts";
import type { Clients } from "./function.ts";
import { sendExportHint } from "./triggers.ts";

/** They are sent in order, on one connection. */
export async function emit(events: Outgoing[], { bus }: Pick<Clients, "bus">): Promise<void> {
  await Promise.all(events.map(({ subject, data, id }) => bus.publish(subject, data, id)));
}

/** Tells subscribers and exports of an entry. Doing so twice is harmless. */
export async function announce(entry: Entry, clients: Clients): Promise<void> {
  const targets = clients.exportPlans.filter(({ plan }) => plan.covers(entry));
  await Promise.all([
    emit(fileEvents(entry), clients),
    ...targets.map(({ name }) => sendExportHint(clients.bus, name, entry)),
  ]);
}
