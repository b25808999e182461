import { EventEmitter } from "node:events";
import type { Clock } from "../../../clients/control/clock.ts";
import { type RunnerPorts, runController, type Schedule } from "../../../clients/control/controller.ts";
import { aborted } from "../../../clients/control/signals.ts";
import type { Bus } from "../../../clients/nats/bus.ts";
import { sign } from "../../../rules/catalog/envelope.ts";
import { type Signer, sha256 } from "../../../rules/catalog/keys.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { KiB } from "../../../schemas/limits.ts";
import { type ReportKind, type ReportOf, reportTypes } from "../../../schemas/nats/report-types.ts";
import type { SignedType } from "../../../schemas/records/envelope.ts";

/** As JSON. Signed and encoded, it is still within the stream's limit. */
export const maxReportBytes = 160 * KiB;

const connectTimeoutMs = 2000;
const lastFlushMs = 1000;

/** The sender adds the cluster's name. */
export type Content<Kind extends ReportKind> = { [K in ReportKind]: Omit<ReportOf<K>, "cluster"> }[Kind];

export interface Report<Kind extends ReportKind> {
  /** With a key, it is sent only if it differs from the last that was sent under that key, or NATS may have lost that. */
  key?: string;
  /** It is also sent again whenever this changes. */
  beat?: number;
  /** One message, or the parts of one. `madeAt` is the time, and is higher for each report. */
  messages(madeAt: number): Content<Kind>[];
  onSent?(): void;
  onFailure?(error: unknown): void;
}

export interface Reporter<Kind extends ReportKind = ReportKind> extends Schedule {
  kind: Kind;
  /** What there is to say, from the caches and the time. Each report is sent before the next is asked for. */
  collect(now: number): Iterable<Report<Kind>> | AsyncIterable<Report<Kind>>;
  /** As the process stops it gets one last try, which cannot hold up the end for long. */
  flushesAtEnd?: boolean;
}

interface SenderOptions {
  cluster: string;
  signer: Signer;
  /** It resolves when NATS first answers. */
  bus: Promise<Bus>;
  clock: Clock;
}

/** Signs reports and hands them to NATS. Its owner emits `reconnect` when NATS may have lost what it was sent. */
export class Sender extends EventEmitter<{ reconnect: [] }> {
  readonly #options: SenderOptions;
  readonly #connected: Promise<unknown>;
  #bus: Bus | undefined;
  #reconnects = 0;

  constructor(options: SenderOptions) {
    super();
    this.#options = options;
    this.#connected = options.bus.then((bus) => (this.#bus = bus)).catch(() => undefined);
    this.on("reconnect", () => this.#reconnects++);
  }

  /** As this cluster's, which it names. */
  sign<T>(type: SignedType<T>, content: Omit<T, "cluster">): Uint8Array {
    const { cluster, signer } = this.#options;
    return sign<unknown>(type, { cluster, ...content }, signer);
  }

  /** Returns once NATS has stored it. It gives no `Nats-Msg-Id`: another cluster could claim that first, and ours be dropped. */
  async send<Kind extends ReportKind>(kind: Kind, content: Content<Kind>): Promise<void> {
    if (!this.#bus) await this.#atMost(connectTimeoutMs, this.#connected);
    if (!this.#bus) throw new HallpassError("unavailable", "NATS has not answered yet");
    const type = reportTypes[kind];
    await this.#bus.publish(type.subject(this.#options.cluster), this.sign<unknown>(type, content));
  }

  /**
   * A reporter runs as a controller whose writes are reports, and so is retried like any other. It returns as soon as the
   * signal aborts, since a silent NATS must not keep a Lease from the next leader.
   */
  async run(reporter: Reporter, ports: RunnerPorts): Promise<{ finalize(): Promise<void> }> {
    const sent = new Map<string | undefined, string | undefined>();
    let madeAt = 0;
    const reconcile = async (now: number) => {
      for await (const { key, beat, messages, onSent, onFailure } of reporter.collect(now)) {
        const hash = key === undefined ? undefined : sha256(JSON.stringify([this.#reconnects, beat, messages(0)]));
        if (hash && hash === sent.get(key)) continue;
        // A report that fails may have arrived all the same.
        sent.delete(key);
        madeAt = Math.max(now, madeAt + 1);
        try {
          for (const content of messages(madeAt)) await this.send(reporter.kind, content);
        } catch (error) {
          onFailure?.(error);
          throw error;
        }
        sent.set(key, hash);
        onSent?.();
      }
    };
    const running = runController({ ...reporter, reconcile }, ports);
    await aborted(ports.signal);
    const flush = () => running.then(() => reconcile(ports.clock.now()));
    return { finalize: async () => (reporter.flushesAtEnd ? this.#atMost(lastFlushMs, flush()) : undefined) };
  }

  /** Waits for something to settle, either way. */
  #atMost(ms: number, work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.#options.clock.after(ms, resolve);
      const end = () => resolve(cancel());
      work.then(end, end);
    });
  }
}
