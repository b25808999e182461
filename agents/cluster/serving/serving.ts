import type { Server } from "node:https";
import { whileLeading } from "../../../clients/kubernetes/election.ts";
import { pause } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import type { KeyPairPem } from "../../../clients/tls/certificates.ts";
import type { TlsServerSettings } from "../../../schemas/agent-config.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { hostOf } from "../install/webhooks.ts";
import { type Certificates, expiryOf } from "./certificates.ts";
import { MountedCertificates } from "./mounted.ts";
import { OwnCertificates } from "./own.ts";

const lookEveryMs = 250;

/** Tells a server's callers what to trust. */
export interface Publisher {
  run(signal: AbortSignal): Promise<void>;
  /** Tells whether they now have this bundle. */
  publish(bundle: string | undefined): Promise<boolean>;
}

export interface ServingPlan {
  settings: TlsServerSettings;
  /** The Secret of the certificates that it makes. */
  secret: string;
  /** The replica that holds this Lease renews and publishes. */
  lease: string;
  publisher(onChange: () => void): Publisher;
}

/** Gives a server its certificate, and in the elected replica also tells its callers how to trust it. */
export class Serving {
  readonly #server: Server;
  readonly #plan: ServingPlan;
  readonly #context: AgentContext;
  readonly #certificates: Certificates;
  #served: KeyPairPem | undefined;

  constructor(server: Server, plan: ServingPlan, context: AgentContext) {
    const { certificate, key, ca, certificateLifetime } = plan.settings;
    this.#server = server;
    this.#plan = plan;
    this.#context = context;
    this.#certificates =
      certificate && key
        ? new MountedCertificates({ certificate, key, ca }, context)
        : new OwnCertificates(
            plan.secret,
            hostOf(plan.settings, context.config.namespace),
            certificateLifetime,
            context,
          );
  }

  get expiresAt(): number {
    return this.#served ? expiryOf(this.#served) : 0;
  }

  get isSecured(): boolean {
    return this.#served !== undefined;
  }

  async run(): Promise<void> {
    const election = { ...this.#context, namespace: this.#context.config.namespace, name: this.#plan.lease };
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
      log.warn(
        { lease: this.#plan.lease, error: messageOf(error) },
        "cannot publish the certificate, and will try again",
      );
    const passes: Rerunner = new Rerunner(
      async () => {
        await this.#certificates.maintain(publisher.publish);
        passes.requestIn(lookEveryMs);
      },
      onError,
      signal,
    );
    const publisher = this.#plan.publisher(passes.request);
    passes.request();
    await publisher.run(signal);
    await passes.idle();
  }
}
