import { EventEmitter } from "node:events";
import pMap from "p-map";
import type { Bucket } from "../../clients/buckets/bucket.ts";
import { type RunnerPorts, runController } from "../../clients/control/controller.ts";
import type { Bus } from "../../clients/nats/bus.ts";
import { isCatalogued } from "../../rules/documents/file-names.ts";
import type { GitSettings } from "../../schemas/config/git.ts";
import { sendHint } from "../runtime/triggers.ts";

/** However many webhooks come, a poll starts no sooner than this after the last. */
const restMs = 1000;

/** Lists a Git source at its interval, or when woken, and sends a hint for each file that has changed. */
export class GitPoll {
  readonly source: string;
  readonly git: GitSettings;
  readonly #bucket: Bucket;
  readonly #bus: Bus;
  readonly #wakeUps = new EventEmitter();
  /** None before the first poll, whose files `reconcile` finds as a worker starts. */
  #known: Map<string, string> | undefined;

  constructor(source: string, git: GitSettings, bucket: Bucket, bus: Bus) {
    this.source = source;
    this.git = git;
    this.#bucket = bucket;
    this.#bus = bus;
  }

  wake(): void {
    this.#wakeUps.emit("change");
  }

  run(ports: RunnerPorts): Promise<void> {
    const everyMs = this.git.pollEvery;
    const controller = {
      name: `poll ${this.source}`,
      watches: [this.#wakeUps],
      resyncMs: Math.max(everyMs - restMs, 0),
      maxDelayMs: everyMs,
      warning: "cannot read a Git source, whose files stay as they are",
      reconcile: () => this.#poll().finally(() => ports.clock.sleep(restMs, ports.signal)),
    };
    return runController(controller, ports);
  }

  async #poll(): Promise<void> {
    const before = this.#known;
    // The first poll lists as that `reconcile` does, so that if one fails both do, and every file is news to the next.
    this.#known ??= new Map();
    const listed = await ((before && this.#bucket.poll?.()) ?? this.#bucket.list());
    const paths = before ? new Set([...listed.keys(), ...before.keys()]) : [];
    const changed = [...paths].filter((path) => listed.get(path) !== before?.get(path) && isCatalogued(path));
    await pMap(changed, (path) => sendHint(this.#bus, { source: this.source, path }), { concurrency: 64 });
    this.#known = listed;
  }
}
