import { once } from "../../clients/control/once.ts";
import { agentReading } from "../../rules/status/clocks.ts";
import { webhookCertificateRemedy } from "../../rules/status/doctor/admission.ts";
import { isCurrentUse } from "../../rules/use/history.ts";
import { records } from "../../schemas/nats/records.ts";
import { KeyValueCache } from "../fleet/key-value-cache.ts";
import { cannotTell } from "./check.ts";
import type { PipelineFacts } from "./pipeline.ts";

/** What a cluster has told the pipeline. */
export class ReportedCluster {
  readonly name: string;
  readonly pipeline: PipelineFacts;

  constructor(name: string, pipeline: PipelineFacts) {
    this.name = name;
    this.pipeline = pipeline;
  }

  readonly view = once(async () => {
    const found = (await this.pipeline.clusters()).find(({ name }) => name === this.name);
    if (!found) throw new Error(`the configuration has no cluster ${this.name}`);
    return { ...found, now: await this.pipeline.nats.now() };
  });

  /** What a silent cluster last said may no longer be true. */
  async #reporting() {
    const view = await this.view();
    if (view.state !== "reporting") throw cannotTell("It is not reporting. See the check reports.");
    return view;
  }

  async health() {
    const { admission } = await this.#reporting();
    if (!admission) throw cannotTell("Its agent does not report this. Upgrade the agent.");
    return admission;
  }

  readonly status = once(async () => {
    return { view: await this.#reporting(), ...(await this.pipeline.fleet()).view.status() };
  });

  async certificates() {
    const { certificateExpiresAt: expiry } = await this.health();
    if (!expiry) throw cannotTell("No replica reports a certificate. See the check webhook.");
    const item = { name: "The webhook's certificate", notAfter: Date.parse(expiry), remedy: webhookCertificateRemedy };
    return { items: [item], now: await this.pipeline.nats.now() };
  }

  async clocks() {
    await this.#reporting();
    const reading = agentReading((await this.pipeline.fleet()).stored.statuses.get(this.name) ?? []);
    return { reference: "NATS", readings: reading ? [{ whose: "its agent", ...reading }] : [] };
  }

  async kernels() {
    const [{ clusters }, reader, now] = [
      await this.status(),
      await this.pipeline.reader(),
      await this.pipeline.nats.now(),
    ];
    const use = await new KeyValueCache(reader.connection, records.nodeUse, await reader.keys(), this.name).catchUp();
    return {
      tracing: clusters.find(({ name }) => name === this.name)?.tracing ?? [],
      counting: use.map(({ value }) => value).filter((it) => isCurrentUse(it, now)),
    };
  }
}
