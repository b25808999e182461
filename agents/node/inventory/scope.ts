import { EventEmitter } from "node:events";
import type { Controller } from "../../../clients/control/controller.ts";
import { printable } from "../../../rules/text/printable.ts";
import { nodeRoutes, scopeReply } from "../../../schemas/messages/node-api.ts";
import type { GatewayPorts } from "../runtime/gateway.ts";
import { longPoll } from "../runtime/long-poll.ts";

/** The pods that this node may observe. There are none unless the gateway's last answer, just now, named them. */
export class Scope extends EventEmitter<{ change: [] }> {
  /** How often it has changed, or been lost. */
  changes = 0;
  #pods: ReadonlySet<string> | undefined;
  #waiting: { task(): Promise<void>; drop(): void } | undefined;

  get isKnown(): boolean {
    return this.#pods !== undefined;
  }

  has(pod: string): boolean {
    return this.#pods?.has(pod) ?? false;
  }

  set(pods: ReadonlySet<string> | undefined): void {
    if (!pods && !this.#pods) return;
    this.#pods = pods;
    this.changes++;
    this.takeWaiting()?.drop();
    this.emit("change");
  }

  /**
   * Runs one request after the next answer, while the poll's connection is free. No change is heard of meanwhile.
   * It is dropped if the scope changes first.
   */
  betweenPolls<T>(task: () => Promise<T>): Promise<T | undefined> {
    this.#waiting?.drop();
    return new Promise((resolve, reject) => {
      this.#waiting = { task: () => task().then(resolve, reject), drop: () => resolve(undefined) };
    });
  }

  takeWaiting() {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    return waiting;
  }
}

export function scopePoll({ scope, ...ports }: GatewayPorts & { scope: Scope }): Controller {
  // A pass that is under way must open nothing more.
  ports.signal.addEventListener("abort", () => scope.set(undefined));
  return longPoll(ports, {
    name: "scope",
    route: nodeRoutes.scope,
    reply: scopeReply,
    minIntervalMs: 500,
    warning: "this node has no scope, and so scans nothing",
    apply({ node, pods }, isFirst) {
      if (isFirst)
        ports.log.info({ node: printable(node), pods: pods.length }, "the gateway has given this node its scope");
      scope.set(new Set(pods.map(({ uid }) => uid)));
    },
    onIdle: () => scope.takeWaiting()?.task(),
    onLoss: () => scope.set(undefined),
  });
}
