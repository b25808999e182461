import type { Server } from "node:https";
import { whileLeading } from "../../../clients/kubernetes/election.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import type { TlsServerSettings } from "../../../schemas/agent-config.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { type AgentContext, electionFor } from "../context.ts";
import { hostOf } from "../install/webhooks.ts";
import { type Certificates, expiryOf } from "./certificates.ts";
import { MountedCertificates } from "./mounted.ts";
import { OwnCertificates } from "./own.ts";
import { SecureContext } from "./secure-context.ts";

const lookEveryMs = 250;

/** Tells a server's callers what to trust. */
export interface Publisher {
  run(signal: AbortSignal): Promise<void>;
  /** Tells whether they now have this bundle. */
  publish(bundle: string | undefined): Promise<boolean>;
}

interface ServingPlan {
  settings: TlsServerSettings;
  /** The Secret of the certificates that it makes. */
  secret: string;
  /** The replica that holds this Lease renews and publishes. */
  lease: string;
  publisher(onChange: () => void): Publisher;
  clientCa?: () => string | undefined;
}

/** Gives a server its certificate, and in the elected replica also tells its callers how to trust it. */
export class Serving {
  readonly #plan: ServingPlan;
  readonly #context: AgentContext;
  readonly #certificates: Certificates;
  readonly #secure: SecureContext;

  constructor(server: Server, plan: ServingPlan, context: AgentContext) {
    const { certificate, key, ca, certificateLifetime } = plan.settings;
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
    this.#secure = new SecureContext(server, this.#certificates, plan.clientCa);
  }

  get expiresAt(): number {
    return this.#secure.served ? expiryOf(this.#secure.served) : 0;
  }

  get isSecured(): boolean {
    return this.#secure.served !== undefined;
  }

  async run(): Promise<void> {
    await Promise.all([
      this.#certificates.run(),
      this.#secure.run(this.#context),
      whileLeading(electionFor(this.#plan.lease, this.#context), (signal) => this.#lead(signal)),
    ]);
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
