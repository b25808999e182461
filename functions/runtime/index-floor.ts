import { records } from "../../schemas/nats/records.ts";
import type { Clients, Source } from "./function.ts";
import { readRecord } from "./records.ts";

/** An index can be large, so a burst of uploads shares one read. */
const freshMs = 1000;
/** An index that is ahead of the time rises by 1 with each listing. One that began before an upload must not pass it. */
const headroom = 1000;

const lastRead = new WeakMap<Source, { at: number; generation: Promise<number> }>();

/** The least generation for a new entry, since clusters drop one that is below an index which omits it. */
export async function indexFloor(source: Source, clients: Clients): Promise<number> {
  let read = lastRead.get(source);
  if (!read || Math.abs(clients.now() - read.at) >= freshMs) {
    const part = readRecord(records.indexPart, { source: source.config.name, part: 0 }, clients);
    read = { at: clients.now(), generation: part.then(({ value }) => value?.generation ?? 0) };
    lastRead.set(source, read);
    part.catch(() => lastRead.delete(source));
  }
  const generation = await read.generation;
  return generation > clients.now() ? generation + headroom : 0;
}
