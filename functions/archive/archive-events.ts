import { maxObjectBytes } from "../../rules/archive/lines.ts";
import { type RecordType, records } from "../../schemas/nats/records.ts";
import { streams } from "../../schemas/nats/subjects.ts";
import type { ArchiveProgress } from "../../schemas/records/state.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, writeRecord } from "../runtime/records.ts";
import { schedule } from "../runtime/triggers.ts";
import { ArchiveWriter } from "./writer.ts";

const batchBytes = maxObjectBytes / 4;
const maxSkewMs = 30_000;

/** Copies the audit trail, and then the runtime events, to the archive. Its progress only saves work, and may be lost. */
export const archiveEvents = defineFunction({
  name: "archive-events",
  uses: ["archive", "signing"],
  on: schedule("archive-events"),
  async handle(_tick, clients) {
    await copy(streams.events, records.eventsArchived, clients);
    await copy(streams.runtimeEvents, records.runtimeEventsArchived, clients);
  },
});

/** It stops at its own start, so that a stream that never rests cannot keep it from the other. */
async function copy(stream: string, progress: RecordType<ArchiveProgress, void>, clients: Clients): Promise<void> {
  const { value: before } = await readRecord(progress, undefined, clients);
  const [writer, ranAt] = [new ArchiveWriter(clients), clients.now()];
  let { storedAt = 0, sequence = 0, lostAt } = before ?? {};
  let lost = 0;
  const save = async () => {
    await writer.flush();
    if (lost > 0) {
      clients.log.error({ stream, lost }, "NATS let events go before they were archived");
      [lost, lostAt] = [0, ranAt];
    }
    await writeRecord(progress, { id: undefined, value: { storedAt, sequence, ranAt, lostAt } }, clients);
  };

  for await (const message of clients.storedSince(stream, storedAt)) {
    const time = Date.parse(message.stamp);
    if (time === before?.storedAt && message.sequence <= before.sequence) continue;
    lost += Math.max(0, message.sequence - sequence - 1);
    [storedAt, sequence] = [time, message.sequence];
    writer.add(message.data);
    if (writer.bytes > batchBytes) await save();
    if (time > ranAt + maxSkewMs) break;
  }
  await save();
}
