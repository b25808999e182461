import { ErrorCode } from "nats";
import * as z from "zod";
import { codeOf } from "../../schemas/errors.ts";
import { accountStatistics } from "../../schemas/nats/server.ts";
import type { Clock } from "../control/clock.ts";
import { RemoteClock } from "../control/remote-clock.ts";
import { jsonOrNothing } from "../json.ts";
import type { Connection } from "./connection.ts";

const answer = z.object({ server: z.object({ time: z.iso.datetime({ offset: true }) }) });
const timeoutMs = 2000;

/** The time by NATS's clock, which stamps every report. */
export class ServerClock extends RemoteClock {
  readonly #connection: Connection;
  #isRefused = false;

  constructor(connection: Connection, own?: Clock) {
    super(own);
    this.#connection = connection;
  }

  /** Asks NATS. Without an answer, the time runs on as it did. */
  async sync(): Promise<this> {
    const finishReading = this.startReading();
    const time = await this.#ask();
    if (time !== undefined) finishReading(time, 1);
    return this;
  }

  async #ask(): Promise<number | undefined> {
    if (this.#isRefused || !this.#connection.isUp) return undefined;
    try {
      // Each server of a cluster answers, so this is not for the `Requester`.
      const reply = await this.#connection.nats.request(accountStatistics, "", { timeout: timeoutMs });
      const time = answer.safeParse(jsonOrNothing(reply.string())).data?.server.time;
      return time === undefined ? undefined : Date.parse(time);
    } catch (error) {
      // NATS logs each refusal.
      this.#isRefused = codeOf(error) === ErrorCode.PermissionsViolation;
      return undefined;
    }
  }
}
