import type { Log } from "../../clients/logs/log.ts";
import { delayAfter, pause } from "../../clients/pause.ts";
import { printable } from "../../rules/text/printable.ts";
import { messageOf } from "../../schemas/errors.ts";
import { nodeRoutes, scopeReply } from "../../schemas/node-api.ts";
import type { Gateway } from "./gateway.ts";

const waitSeconds = 30;

/** However quickly a gateway answers, it is not asked more often. */
const leastGapMs = 500;

/** The pods that this node may observe. There are none unless the gateway's last answer, just now, named them. */
export class Scope {
  readonly #gateway: Gateway;
  readonly #log: Log;
  #current: { revision: string; pods: ReadonlySet<string> } | undefined;

  constructor(gateway: Gateway, log: Log) {
    this.#gateway = gateway;
    this.#log = log;
  }

  get isKnown(): boolean {
    return this.#current !== undefined;
  }

  has(pod: string): boolean {
    return this.#current?.pods.has(pod) ?? false;
  }

  async follow(onChange: () => void, signal: AbortSignal): Promise<void> {
    for (let [failures, told] = [0, ""]; !signal.aborted; ) {
      const since = this.#current?.revision;
      try {
        const { node, revision, pods } = await this.#gateway.post(
          nodeRoutes.scope,
          { since, waitSeconds },
          scopeReply,
          since ? waitSeconds * 1000 : 0,
        );
        this.#current = { revision, pods: new Set(pods.map(({ uid }) => uid)) };
        if (since === undefined)
          this.#log.info({ node: printable(node), pods: pods.length }, "the gateway has given this node its scope");
        if (revision !== since) onChange();
        [failures, told] = [0, ""];
        await pause(leastGapMs, signal);
      } catch (error) {
        this.#current = undefined;
        if (messageOf(error) !== told && !signal.aborted)
          this.#log.warn({ error: messageOf(error) }, "this node has no scope, and so scans nothing");
        told = messageOf(error);
        if (since !== undefined) onChange();
        await pause(delayAfter(error, 2 + failures++, 30_000), signal);
      }
    }
  }
}
