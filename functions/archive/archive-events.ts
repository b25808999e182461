import { mostObjectBytes } from "../../rules/archive/lines.ts";
import { stateRecords } from "../../schemas/state.ts";
import { stateKeys } from "../../schemas/subjects.ts";
import { defineFunction } from "../function.ts";
import { readState, writeState } from "../state.ts";
import { schedule } from "../triggers.ts";
import { ArchiveWriter } from "./writer.ts";

const batchBytes = mostObjectBytes / 4;

/** Copies the audit trail from the event stream to the archive. Its progress only saves work, and may be lost. */
export const archiveEvents = defineFunction({
  name: "archive-events",
  uses: ["archive", "signing"],
  on: schedule("archive-events"),
  async handle(_tick, clients) {
    const { value: before } = await readState(stateRecords.archiveProgress, stateKeys.archive, clients);
    const [writer, ranAt] = [new ArchiveWriter(clients), clients.now()];
    let { storedAt = 0, sequence = 0 } = before ?? {};
    const save = async () => {
      await writer.flush();
      const { revision } = await clients.state.get(stateKeys.archive);
      await writeState(
        stateRecords.archiveProgress,
        stateKeys.archive,
        { storedAt, sequence, ranAt },
        revision,
        clients,
      );
    };
    for await (const message of clients.eventsSince(storedAt)) {
      const time = Date.parse(message.stamp);
      if (time === before?.storedAt && message.sequence <= before.sequence) continue;
      [storedAt, sequence] = [time, message.sequence];
      writer.add(message.data);
      if (writer.bytes > batchBytes) await save();
    }
    await save();
  },
});
