import { mostObjectBytes } from "../../rules/archive/lines.ts";
import { stateRecords } from "../../schemas/state.ts";
import { stateKeys, streams } from "../../schemas/subjects.ts";
import { type Clients, defineFunction } from "../function.ts";
import { readState, writeState } from "../state.ts";
import { schedule } from "../triggers.ts";
import { ArchiveWriter } from "./writer.ts";

const batchBytes = mostObjectBytes / 4;
const mostSkewMs = 30_000;

/** Copies the audit trail, and then the runtime events, to the archive. Its progress only saves work, and may be lost. */
export const archiveEvents = defineFunction({
  name: "archive-events",
  uses: ["archive", "signing"],
  on: schedule("archive-events"),
  async handle(_tick, clients) {
    await copy(streams.events, stateKeys.archive, clients);
    await copy(streams.runtimeEvents, stateKeys.runtimeArchive, clients);
  },
});

/** It stops at its own start, so that a stream that never rests cannot keep it from the other. */
async function copy(stream: string, progressKey: string, clients: Clients): Promise<void> {
  const { value: before } = await readState(stateRecords.archiveProgress, progressKey, clients);
  const [writer, ranAt] = [new ArchiveWriter(clients), clients.now()];
  let { storedAt = 0, sequence = 0 } = before ?? {};
  const save = async () => {
    await writer.flush();
    const { revision } = await clients.state.get(progressKey);
    await writeState(stateRecords.archiveProgress, progressKey, { storedAt, sequence, ranAt }, revision, clients);
  };

  for await (const message of clients.storedSince(stream, storedAt)) {
    const time = Date.parse(message.stamp);
    if (time === before?.storedAt && message.sequence <= before.sequence) continue;
    [storedAt, sequence] = [time, message.sequence];
    writer.add(message.data);
    if (writer.bytes > batchBytes) await save();
    if (time > ranAt + mostSkewMs) break;
  }
  await save();
}
