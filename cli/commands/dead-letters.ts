import { existsSync } from "node:fs";
import type { Connection } from "../../clients/nats/connection.ts";
import { type DeadLetter, readDeadLetters, replayDeadLetter } from "../../clients/nats/dead-letters.ts";
import { functions } from "../../functions/table.ts";
import { pluralize, printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { unknownName } from "../files/problems.ts";
import { shownPath } from "../files/read.ts";
import { type FleetOptions, observerOf, readFleetConfig, withConnection } from "../fleet/connect.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { table } from "../output/table.ts";

interface DeadLetterOptions extends FleetOptions {
  output?: OutputFormat;
  function?: string;
  all?: boolean;
}

export async function listDeadLetters(options: DeadLetterOptions): Promise<void> {
  const letters = await withConnection(observerOf(await readFleetConfig(options)), (it) => lettersIn(it, options));
  const shown = letters.map(({ data, ...letter }) => ({ ...letter, message: Buffer.from(data).toString() }));
  if (options.output === "json") printJson(shown);
  else if (shown.length === 0) print("There are no dead letters.");
  else {
    const rows = shown.map((it) => ({
      cells: [String(it.id), toTheSecond(it.time), it.function, String(it.attempts), printable(it.message, 200)],
      notes: [it.error],
    }));
    print(table(["ID", "TIME", "FUNCTION", "ATTEMPTS", "MESSAGE"], rows).join("\n"));
  }
}

export async function replayDeadLetters(ids: string[], options: DeadLetterOptions): Promise<void> {
  if (ids.length > 0 === Boolean(options.all ?? options.function)) {
    throw new HallpassError("usage", "Give the ids from hallpass dead-letters list, or else --all or --function.");
  }
  const { nats } = await readFleetConfig(options);
  if (nats.credentials && !existsSync(nats.credentials)) {
    throw new HallpassError(
      "usage",
      `A replay needs the pipeline's credential, and ${shownPath(nats.credentials)} is not here.`,
    );
  }
  return withConnection(nats, async (connection) => {
    const letters = (await lettersIn(connection, options)).filter(
      ({ id }) => ids.length === 0 || ids.includes(String(id)),
    );
    const missing = ids.find((wanted) => !letters.some(({ id }) => String(id) === wanted));
    if (missing !== undefined) {
      throw new HallpassError(
        "usage",
        `No dead letter has the id ${printable(missing)}. See hallpass dead-letters list.`,
      );
    }
    const queues = functions.map(({ on }) => on.subject);
    for (const letter of letters) await replayDeadLetter(connection, letter, queues);
    print(`Queued ${pluralize(letters.length, "message")} again.`);
  });
}

/** All are read before any is replayed, or one that fails again would be met again. */
async function lettersIn(connection: Connection, { function: name }: DeadLetterOptions): Promise<DeadLetter[]> {
  const known = functions.map((fn) => fn.name);
  if (name !== undefined && !known.includes(name)) throw unknownName("function", name, known);
  const letters: DeadLetter[] = [];
  for await (const letter of readDeadLetters(connection))
    if (name === undefined || letter.function === name) letters.push(letter);
  return letters;
}
