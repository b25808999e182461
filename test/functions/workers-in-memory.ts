import { onTestFinished, vi } from "vitest";
import { isUnder } from "../../clients/nats/work-queue.ts";
import { pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { FakeClock } from "../support/fake-clock.ts";
import { makeKeys } from "../support/signing.ts";

/** Workers that share a clock, a queue and the pipeline's state, with no server. */
export function workersInMemory() {
  const [clock, keys, values, queue] = [new FakeClock(), makeKeys(), new Map(), []];
  const revisionOf = (key) => values.get(key)?.revision ?? 0;
  const state = {
    get: async (key) => values.get(key) ?? { revision: 0 },
    put: async (key, bytes, revision) =>
      revision === revisionOf(key) && Boolean(values.set(key, { bytes, revision: revision + 1 })),
    values: (filter) => [...values].flatMap(([key, it]) => (isUnder(filter, key) ? { key, ...it } : [])),
    forget: async (key) => void values.delete(key),
  };

  /** One worker's clients, and what stops it. */
  function worker(settings = {}) {
    const config = pipelineConfig.parse({
      version: 1,
      nats: { url: "-" },
      keys: { root: "-", list: "-", signing: "-" },
      sources: [{ name: "main", folder: "bucket", default: true }],
      ...settings,
    });
    const log = { warn: vi.fn(), error: vi.fn() };
    const bus = { publish: async (subject) => void queue.push(subject) };
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    return { clients: { config, keys, state: { ...state }, bus, log, clock: { aheadMs: 0 }, now: clock.now }, stop };
  }

  return { clock, queue, values, worker };
}
