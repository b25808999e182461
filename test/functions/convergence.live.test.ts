import { AsyncLocalStorage } from "node:async_hooks";
import fc from "fast-check";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../clients/control/clock.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { describedVersion } from "../../rules/catalog/next-entry.ts";
import { allowlistNames } from "../../rules/sync/content.ts";
import { effort, seeded } from "../support/arbitrary-pods.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, digest, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { testWorkspace } from "../support/workspace.ts";

const paths = ["a.yaml", "b.yaml"];
const listing = (name, digit) =>
  yaml(allowlist({ name, containerImageDigests: [{ containerName: "main", imageDigests: [digest(digit)] }] }));
const versions = [
  { text: yaml(allowlist({ name: "plain" })), good: "plain" },
  { text: listing("x", "1"), good: "x" },
  { text: listing("y", "2"), good: "y" },
  { text: listing("missing", "0") },
  { text: "[" },
  {},
];
const step = fc.oneof(
  fc.record({ path: fc.constantFrom(...paths), version: fc.constantFrom(...versions) }),
  fc.record({ pick: fc.nat(), outcome: fc.constantFrom("start", "start", "start", "repeat", "lose") }),
  fc.record({ pick: fc.nat(), outcome: fc.constant("resume") }),
  fc.record({ pick: fc.nat(), outcome: fc.constant("resume") }),
);

/** Runs handlers one at a time. Each stops after a reply from the bucket, the registry or the catalog, until it is resumed. */
class Interleaving {
  readonly held = [];
  isOver = false;
  readonly #handler = new AsyncLocalStorage<{ rest?: Promise<void> }>();
  #onRest = () => undefined;
  #onFailure = (_error) => undefined;

  slow(target, method: string) {
    const real = target[method].bind(target);
    target[method] = async (...args) => {
      const reply = await real(...args);
      // Handlers share a read of the index.
      if (!this.isOver && !String(args[0]).startsWith("index.")) await this.#rest(this.#handler.getStore());
      return reply;
    };
  }

  /** A handler's reads that run side by side rest together. */
  #rest(handler) {
    handler.rest ??= new Promise((resolve) => {
      this.held.push(() => {
        handler.rest = undefined;
        resolve();
      });
      this.#onRest();
    });
    return handler.rest;
  }

  start(handler) {
    return this.#untilRest(() =>
      this.#handler.run({}, handler).then(
        () => this.#onRest(),
        (error) => this.#onFailure(error),
      ),
    );
  }

  resume(pick: number) {
    return this.#untilRest(this.held.splice(pick % this.held.length, 1)[0]);
  }

  #untilRest(go) {
    return new Promise((resolve, reject) => {
      [this.#onRest, this.#onFailure] = [resolve, reject];
      go();
    });
  }
}

describeWith(["nats-server"], "convergence", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("with events duplicated, late or lost, and verifications overtaking each other, the catalog ends equal to the bucket", async () => {
    const nats = await startNats(workspace);
    const connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    let overlaps = 0;
    // After a deletion a handler waits for the bucket to come to rest, and here nothing else runs meanwhile.
    const sleep = vi.spyOn(systemClock, "sleep").mockResolvedValue();
    onTestFinished(() => sleep.mockRestore());

    async function play(steps, mayLose) {
      const it = await steppedPipeline(connection, { registries: [{ host: "registry.example.com" }] });
      const registry = { manifest: async (_, wanted) => (wanted === digest("0") ? undefined : { manifests: [] }) };
      it.clients.registries = new Map([["registry.example.com", registry]]);
      const order = new Interleaving();
      order.slow(it.bucket, "read");
      order.slow(registry, "manifest");
      order.slow(it.clients.catalog, "get");

      for (const { path, version, pick, outcome } of steps) {
        if (path) {
          if (version.text) it.bucket.files.set(path, version.text);
          else it.bucket.files.delete(path);
          it.queue.push(it.hint(path));
        } else if (outcome === "resume") {
          if (order.held.length > 1) overlaps++;
          if (order.held.length > 0) await order.resume(pick);
        } else if (it.queue.length > 0) {
          const [message] = it.queue.splice(pick % it.queue.length, 1);
          if (outcome === "repeat") it.queue.push(message);
          if (outcome !== "lose" || !mayLose) await order.start(() => it.deliver(message));
        }
      }
      order.isOver = true;
      await it.drain(...it.queue.splice(0).reverse());
      while (order.held.length > 0) await order.resume(order.held.length - 1);
      await (mayLose ? it.reconcile() : it.drain());

      for (const path of paths) {
        const [entry, { text, good }] = [
          await it.entry(path),
          versions.find(({ text }) => text === it.bucket.files.get(path)),
        ];
        expect(describedVersion(entry ?? {})).toBe(await it.bucket.version(path));
        if (good || !text) expect(allowlistNames(entry)).toEqual([good ?? []].flat());
        expect(allowlistNames(entry)).not.toContain("missing");
      }
    }

    await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 40, maxLength: 120 }), fc.boolean(), play), {
      ...seeded,
      numRuns: 20 * effort,
    });
    expect(overlaps).toBeGreaterThan(200);
  });
});
