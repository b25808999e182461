import { ErrorCode } from "nats";
import * as z from "zod";
import { codeOf } from "../../schemas/errors.ts";
import { accountStatistics } from "../../schemas/nats/server.ts";
import { type Clock, systemClock } from "../control/clock.ts";
import { jsonOrNothing } from "../json.ts";
import type { Connection } from "./connection.ts";

const answer = z.object({ server: z.object({ time: z.iso.datetime({ offset: true }) }) });
const timeoutMs = 2000;

/** The time by NATS's clock, which stamps every report. Until NATS has told it, it is this machine's. */
export class ServerClock {
  readonly #connection: Connection;
  readonly #own: Clock;
  /** From the monotonic clock, so that a jump of this machine's changes nothing. */
  #offsetMs: number | undefined;
  #isRefused = false;

  constructor(connection: Connection, own = systemClock) {
    this.#connection = connection;
    this.#own = own;
  }

  readonly now = (): number =>
    this.#offsetMs === undefined ? this.#own.now() : Math.floor(this.#own.monotonic() + this.#offsetMs);

  /** How far this machine's clock is ahead, if that is known. */
  get aheadMs(): number | undefined {
    return this.#offsetMs === undefined ? undefined : this.#own.now() - this.now();
  }

  /** Asks NATS. Without an answer, the time runs on as it did. */
  async sync(): Promise<this> {
    const askedAt = this.#own.monotonic();
    const time = await this.#ask();
    if (time === undefined) return this;
    // NATS read its clock at some moment of the round trip. The time moves only as far as that proves it wrong.
    const answeredAt = this.#own.monotonic();
    const offsetMs = this.#offsetMs ?? this.#own.now() - answeredAt;
    this.#offsetMs = Math.min(Math.max(offsetMs, time - answeredAt), time + 1 - askedAt);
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
