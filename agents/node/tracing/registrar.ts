import { pause } from "../../../clients/pause.ts";
import { containerId } from "../../../schemas/runtime-batch.ts";
import type { Newcomer } from "../../../schemas/runtime-spec.ts";
import type { Tracer } from "./tracer.ts";

/** The wrapper's own patience is longer. */
const patienceMs = 5000;
/** A poll that has been open for this long had no news waiting for it. */
const quietMs = 30;

/** Holds a new container back until the node's orders are up to date, and the kernel knows it. */
export class Registrar {
  tracer: Pick<Tracer, "register"> | undefined;
  /** Since when there has been nothing to wait for. */
  #calmSince = Number.POSITIVE_INFINITY;

  /** There are orders to fetch or to obey. */
  onBusy(): void {
    this.#calmSince = Number.POSITIVE_INFINITY;
  }

  /** A poll is open, or there are no orders to be had. */
  onCalm(): void {
    this.#calmSince = Math.min(this.#calmSince, performance.now());
  }

  async register(newcomer: Newcomer): Promise<void> {
    const deadline = performance.now() + patienceMs;
    while (performance.now() < Math.min(deadline, this.#calmSince + quietMs)) await pause(5);
    if (containerId.safeParse(newcomer.container).success) this.tracer?.register(newcomer);
  }
}
