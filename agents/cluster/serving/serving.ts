import type { Server } from "node:https";
import { whileLeading } from "../../../clients/kubernetes/election.ts";
import { pause } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import type { KeyPairPem } from "../../../clients/tls/certificates.ts";
import type { AdmissionSettings } from "../../../schemas/agent-config.ts";
import { leaderLeases } from "../../../schemas/cluster-state.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { hostOf } from "../install/webhooks.ts";
import { type Certificates, expiryOf } from "./certificates.ts";
import { MountedCertificates } from "./mounted.ts";
import { OwnCertificates } from "./own.ts";
import { Registration } from "./registration.ts";

const lookEveryMs = 250;

/** Gives the server its certificate, and in the elected replica also tells the API server how to reach it. */
export class Serving {
  readonly #server: Server;
  readonly #settings: AdmissionSettings;
  readonly #context: AgentContext;
  readonly #certificates: Certificates;
  #served: KeyPairPem | undefined;

  constructor(server: Server, settings: AdmissionSettings, context: AgentContext) {
    const { certificate, key, ca, certificateLifetime } = settings;
    this.#server = server;
    this.#settings = settings;
    this.#context = context;
    this.#certificates =
      certificate && key
        ? new MountedCertificates({ certificate, key, ca }, context)
        : new OwnCertificates(hostOf(settings, context.config.namespace), certificateLifetime, context);
    const expiry = () => (this.#served ? expiryOf(this.#served) / 1000 : 0);
    context.probes.metrics.gauge(
      "admission_certificate_expiry_timestamp_seconds",
      "When the certificate in use expires.",
      expiry,
    );
  }

  get isSecured(): boolean {
    return this.#served !== undefined;
  }

  async run(): Promise<void> {
    const election = { ...this.#context, namespace: this.#context.config.namespace, name: leaderLeases.webhooks };
    await Promise.all([
      this.#certificates.run(),
      this.#keepCurrent(),
      whileLeading(election, (signal) => this.#lead(signal)),
    ]);
  }

  /** Connections that are open keep the certificate that they began with. */
  async #keepCurrent(): Promise<void> {
    const { log, signal } = this.#context;
    for (let tried: string | undefined; !signal.aborted; await pause(lookEveryMs, signal)) {
      const pair = this.#certificates.current();
      if (!pair || pair.certificate === tried) continue;
      tried = pair.certificate;
      try {
        this.#server.setSecureContext({ cert: pair.certificate, key: pair.key });
        this.#served = pair;
        log.info({ expires: new Date(expiryOf(pair)).toISOString() }, "serving with a new certificate");
      } catch (error) {
        log.error({ error: messageOf(error) }, "cannot use the new certificate");
      }
    }
  }

  async #lead(signal: AbortSignal): Promise<void> {
    const { log } = this.#context;
    const onError = (error: unknown) =>
      log.warn({ error: messageOf(error) }, "cannot register the webhooks, and will try again");
    const passes: Rerunner = new Rerunner(
      async () => {
        await this.#certificates.maintain(registration.publish);
        passes.requestIn(lookEveryMs);
      },
      onError,
      signal,
    );
    const registration = new Registration(this.#settings, this.#context, passes.request);
    passes.request();
    await registration.run(signal);
    await passes.idle();
  }
}
