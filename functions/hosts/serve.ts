import { type RunnerPorts, runController } from "../../clients/control/controller.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import { consumeWork, type Delivery, type Outcome } from "../../clients/nats/work-queue.ts";
import type { PipelineFunction } from "../runtime/function.ts";
import { sendTick } from "../runtime/triggers.ts";

interface Host extends RunnerPorts {
  connection: Connection;
  /** Runs first, and again after each reconnection. */
  prepare(): Promise<void>;
  handle(delivery: Delivery): Promise<Outcome>;
}

const concurrency = 32;

/** Feeds a function's messages to a host, from a durable consumer, until the signal aborts. */
export function serve(fn: PipelineFunction, { connection, prepare, handle, ...ports }: Host): Promise<void> {
  const { type, stream, subject } = fn.on;
  const consumer = { name: fn.name, stream, subject, concurrency: type === "schedule" ? 1 : concurrency, handle };
  async function reconcile(): Promise<void> {
    await prepare();
    // Anything may have happened while we were away, so a scheduled function also runs now.
    if (type === "schedule") await sendTick(subject, jetStreamBus(connection));
    await consumeWork(connection, consumer, ports.signal);
  }
  const warning = "cannot take work from JetStream, and will try again";
  return runController({ name: fn.name, resyncMs: 0, warning, reconcile }, ports);
}
