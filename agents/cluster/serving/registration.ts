import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, resources } from "../../../clients/kubernetes/resources.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import type { AdmissionSettings } from "../../../schemas/agent-config.ts";
import type { AgentContext } from "../context.ts";
import { addressOf, allWebhooks, webhookConfigurationName } from "../install/webhooks.ts";
import type { ProtectedInputs } from "../state/protected-inputs.ts";

/**
 * Keeps the webhooks as the agent's configuration and the cluster's workloads call for. It fills in an object that the installer made, and never
 * creates one, so that no webhook outlives an uninstall.
 */
export class Registration {
  readonly #settings: AdmissionSettings;
  readonly #context: AgentContext;
  readonly #inputs: ProtectedInputs;
  readonly #onChange: () => void;
  readonly #objects: Reflector<LiveObject>;
  /** The API server adds defaults, so what we wrote is recognised by the version that it got. */
  #written: { version: string; text: string } | undefined;

  constructor(settings: AdmissionSettings, inputs: ProtectedInputs, context: AgentContext, onChange: () => void) {
    const { api, log } = context;
    this.#settings = settings;
    this.#context = context;
    this.#inputs = inputs;
    this.#onChange = onChange;
    const fieldSelector = `metadata.name=${webhookConfigurationName}`;
    this.#objects = new Reflector({
      api,
      log,
      resource: resources.webhooks,
      fieldSelector,
      read: (it) => it,
      onChange,
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const sources = [this.#inputs, this.#context.enforced];
    for (const source of sources) source.on("change", this.#onChange);
    await this.#objects.run(signal);
    for (const source of sources) source.off("change", this.#onChange);
  }

  /** Tells whether the API server now has this bundle. Without one, a bundle that another controller injected stays. */
  readonly publish = async (bundle: string | undefined): Promise<boolean> => {
    const { config, log, enforced } = this.#context;
    const found = this.#objects.items.get(webhookConfigurationName);
    if (!found || !this.#objects.isFollowing) return false;
    // What an earlier leader registered protects more than a list that is still being made.
    if (!this.#inputs.isLoaded || !enforced.isLoaded) return false;

    const injected = valueAt(found.value, ["webhooks", 0, "clientConfig", "caBundle"]);
    const caBundle = bundle ? Buffer.from(bundle).toString("base64") : injected?.toString();
    const guarded = { inputs: this.#inputs.keys, enforced: enforced.current ?? [] };
    const webhooks = allWebhooks(config, { ...addressOf(this.#settings, config.namespace), caBundle }, guarded);
    const text = JSON.stringify(webhooks);
    if (this.#written?.version === found.version && this.#written.text === text) return true;

    const version = await this.#objects.put({ ...found.value, webhooks });
    this.#written = { version, text };
    if (version !== found.version) log.info({ webhooks: webhooks.length }, "registered the webhooks");
    return true;
  };
}
