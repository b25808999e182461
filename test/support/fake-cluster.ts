import { webcrypto } from "node:crypto";
import { setMaxListeners } from "node:events";
import { Server } from "node:net";
import { onTestFinished, vi } from "vitest";
import { Probes } from "../../agents/cluster/runtime/probes.ts";
import { runRows } from "../../agents/cluster/runtime/rows.ts";
import { Sender } from "../../agents/cluster/runtime/sender.ts";
import { withSharedCaches } from "../../agents/cluster/state/shared.ts";
import { table } from "../../agents/cluster/table.ts";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { Metrics } from "../../clients/metrics/metrics.ts";
import { decide } from "../../rules/admission/decide.ts";
import { verify } from "../../rules/catalog/envelope.ts";
import { clusterAgentConfig } from "../../schemas/config/agent-config.ts";
import { podKind } from "../../schemas/kubernetes/workload.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { FakeApiServer } from "./fake-api-server.ts";
import { FakeClock } from "./fake-clock.ts";
import { FakeNats } from "./fake-nats.ts";
import { allowlist, pod, synchronizer, workloadOf } from "./objects.ts";
import { contentOf, entry, makeKeys, revocationOf, settings } from "./signing.ts";

export const [pipelineKeys, clusterKeys] = [makeKeys(), makeKeys()];

export const holdMs = 60_000;
export const inHallpass = (resource) => ({ ...resource, namespace: "hallpass" });

/** An allowlist for the image of the same name. */
export const allowlistFor = (name: string, image = name, fields = {}) =>
  allowlist({ name, entry: { image }, ...fields });

/**
 * Cluster agents that run the real table over an API server and a NATS in memory, on a clock that only `advance` moves.
 * It lasts for one test. Whatever changes the cluster here also lets the agents finish what needs no time.
 */
export class FakeCluster {
  readonly clock = new FakeClock();
  readonly api = new FakeApiServer(this.clock);
  readonly nats = new FakeNats();
  /** By port. They are real, and listen on nothing. */
  readonly #servers = new Map();
  #lastPort = 0;
  #generation = 0;

  constructor() {
    const servers = this.#servers;
    const listen = vi.spyOn(Server.prototype, "listen").mockImplementation(function (port) {
      servers.set(port, vi.spyOn(this, "setSecureContext"));
      queueMicrotask(() => this.emit("listening"));
      return this;
    });
    const inThreads = ["generateKey", "importKey", "exportKey", "sign", "verify"].map((method) => {
      const real = webcrypto.subtle[method].bind(webcrypto.subtle);
      return vi.spyOn(webcrypto.subtle, method).mockImplementation((...args) => this.clock.waitFor(real(...args)));
    });
    onTestFinished(() => {
      for (const spy of [listen, ...inThreads]) spy.mockRestore();
    });
    this.nats.put(records.keyList.key(), pipelineKeys.list.bytes);
    this.publishSettings();
  }

  readonly advance = (ms = 0) => this.clock.advance(ms);

  /** A process of the agent. Each of `changes` is a section of its configuration. */
  async start(name: string, roles = ["admission", "sync"], { rows = table, ...changes } = {}) {
    const [{ clock, nats }, port] = [this, ++this.#lastPort];
    const sections = { admission: { replica: name, port }, gateway: { port }, authorizer: { port } };
    const config = clusterAgentConfig.parse({
      ...{ version: 1, cluster: "prod", rootKey: "unread", reportKey: "unread", nats: { url: "nats://127.0.0.1:1" } },
      ...changes,
      ...Object.fromEntries(roles.map((role) => [role, { ...sections[role], ...changes[role] }])),
    });
    const [ending, warnings, runs, probes] = [new AbortController(), [], [], new Probes(new Metrics())];
    const [{ signal }, shutDown] = [ending, () => ending.abort()];
    setMaxListeners(0, signal);
    onTestFinished(shutDown);
    const [warn, ignore] = [(fields, message) => warnings.push({ ...fields, message }), () => undefined];
    const connection = nats.connect();
    const outside = {
      api: Object.assign(this.api.client(name), { clock: { aheadMs: 0 } }),
      nats: Promise.resolve(connection),
      sender: new Sender({ cluster: "prod", signer: clusterKeys.signer, bus: Promise.resolve(nats.bus), clock }),
      countRun: (controller) => runs.push(controller),
      log: { debug: ignore, info: ignore, warn, error: warn },
    };
    const own = { config, root: pipelineKeys.root, clock, probes, stopping: signal, signal, shutDown };
    const ports = withSharedCaches({ ...outside, ...own }, roles);

    const agent = {
      ports,
      connection,
      warnings,
      /** The name of the controller, for each run that has ended. */
      runs,
      /** `stopped`, or the error that stopped it. */
      outcome: "running",
      stop() {
        shutDown();
        return clock.advance();
      },
      /** It gives nothing up. */
      kill: () => {
        this.api.cutOff(new RegExp(`^${name} `));
        return agent.stop();
      },
      get isReady() {
        let status: number;
        probes.answer("/readyz", { writeHead: (code) => ({ end: () => (status = code) }) });
        return status === 200;
      },
      /** The certificate that a new connection would get. */
      served: () => this.#servers.get(port).mock.lastCall?.[0].cert,
      /** `changes` are to the pod as a workload, such as its `name` or `owner`. */
      admits(image: string, changes = {}) {
        const { allowlists } = ports.shared.installed().current;
        const workload = { ...workloadOf(pod({ container: { image } })), ...changes };
        return decide(workload, { profile: "standard", allowlists }, clock.now()).allowed;
      },
      /** The sample with just this name and labels, less `hallpass_`. */
      async metric(sample: string) {
        const lines = (await probes.metrics.scrape()).text.split("\n");
        const line = lines.find((it) => it.startsWith(`hallpass_${sample} `));
        return line && Number(line.split(" ").at(-1));
      },
    };
    runRows(rows, ports).then(
      () => (agent.outcome = "stopped"),
      (error) => (agent.outcome = error),
    );
    await clock.advance();
    return agent;
  }

  publishSettings(fields = {}) {
    const holds = [{ source: "main", ms: holdMs, trust: "t1" }];
    const value = settings({ generation: this.#nextGeneration(), holds, ...fields });
    this.nats.put(
      records.clusterSettings.key({ cluster: "prod" }),
      pipelineKeys.sign(records.clusterSettings, value).bytes,
    );
  }

  /** A name stands for `allowlistFor` it. */
  upload(path: string, ...allowlists) {
    const bodies = allowlists.map((it) => (typeof it === "string" ? allowlistFor(it) : it));
    const documents = bodies.map((body) => ({ kind: body.kind, name: body.metadata.name, body }));
    const generation = this.#nextGeneration();
    return this.#putEntry({ path, generation, content: { ...entry({ generation, names: [] }).content, documents } });
  }

  removeFile(path: string) {
    const generation = this.#nextGeneration();
    return this.#putEntry({ path, generation, removal: { generation, reason: "deleted" } });
  }

  /** A first version, which has reached the clusters that are in no wave. */
  rollOut(path: string, name: string) {
    const generation = this.#nextGeneration();
    const candidates = [{ content: contentOf(generation, allowlistFor(name)), groups: [""], wave: 0 }];
    return this.#putEntry({ path, generation, candidates });
  }

  revoke(target: string, fields = {}) {
    const value = revocationOf(target, { generation: this.#nextGeneration(), at: this.clock.now(), ...fields });
    this.nats.put(records.revocation.key({ target }), pipelineKeys.sign(records.revocation, value).bytes);
    return this.advance();
  }

  /** All that the last report had. */
  releaseHolds() {
    const { holds } = this.reports("status").at(-1);
    const value = { cluster: "prod", generation: this.#nextGeneration(), holds: holds.map(({ id }) => id) };
    this.nats.put(records.holdRelease.key(value), pipelineKeys.sign(records.holdRelease, value).bytes);
    return this.advance();
  }

  sync(name: string, paths: string[]) {
    this.api.apply(resources.synchronizers, synchronizer(name, paths));
    return this.advance();
  }

  /** A file, and a synchronizer for it, all of one name. */
  async install(name: string, document = allowlistFor(name)) {
    await this.upload(`${name}.yaml`, document);
    await this.sync(name, [`${name}.yaml`]);
  }

  /** A privileged pod in `tools`, with the image of the same name. */
  async runPod(name: string, fields = {}) {
    const object = pod({ metadata: { name }, container: { image: name }, ...fields });
    const created = this.api.apply(resourceOfKind(podKind, "tools"), object);
    await this.advance();
    return created;
  }

  deletePod(name: string) {
    this.api.delete(resourceOfKind(podKind, "tools"), name);
    return this.advance();
  }

  /** A synchronizer's `Ready`, and its first file. Nothing, while it has no status. */
  status(name: string) {
    const { status } = this.api.get(resources.synchronizers, name);
    return status && { ready: status.conditions[0].status, ...status.managedAllowlistStatus[0] };
  }

  /** The reports of a kind that have been stored, or else only tried, verified and in order. */
  reports(kind: string, which: "stored" | "tried" = "stored") {
    return this.nats.published
      .filter(
        ({ subject, isStored }) => subject === reportTypes[kind].subject("prod") && (isStored || which === "tried"),
      )
      .map(({ data }) => verify(reportTypes[kind], data, clusterKeys.keyring).value);
  }

  #putEntry(fields) {
    const { value, bytes } = pipelineKeys.entry(fields);
    this.nats.put(records.entry.key(value), bytes);
    return this.advance();
  }

  #nextGeneration() {
    this.#generation = Math.max(this.#generation + 1, this.clock.now());
    return this.#generation;
  }
}
