import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { Reflector, type WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { textAt } from "../../../rules/documents/values.ts";
import { addressOf, allWebhooks, webhookConfigurationName as name } from "../install/webhooks.ts";
import type { AdmissionPorts } from "./ports.ts";

/**
 * Keeps the webhooks as the agent's configuration and the cluster's workloads call for. It fills in an object that the
 * installer made, and never creates one, so that no webhook outlives an uninstall.
 */
export function webhooksController(
  ports: WatchPorts & Pick<AdmissionPorts, "certificates" | "config" | "enforced" | "inputs" | "settings">,
): Controller {
  const { certificates, config, enforced, inputs, log, settings } = ports;
  const objects = new Reflector(
    ports,
    { resource: resources.webhooks, fieldSelector: `metadata.name=${name}` },
    (it) => it,
  );
  /** The API server adds defaults, so what we wrote is recognised by the version that it got. */
  let written: { version: string; text: string } | undefined;

  return defineController({
    name: "webhooks",
    // Until these have synced, what an earlier leader registered protects more than a list that is still being made.
    watches: [objects, certificates, inputs, enforced],
    resyncMs: config.intervals.resync,
    warning: "cannot register the webhooks, and will try again",
    desired(now) {
      const [found, bundle] = [objects.get(name), certificates.bundle(now)];
      if (!found || !objects.isWatching || !bundle) return undefined;
      // Without a bundle of ours, one that another controller injected stays.
      const injected = textAt(found, ["webhooks", 0, "clientConfig", "caBundle"]);
      const caBundle = bundle.pem ? Buffer.from(bundle.pem).toString("base64") : injected;
      const guarded = { inputs: inputs.keys, enforced: enforced.current ?? [] };
      const webhooks = allWebhooks(config, { ...addressOf(settings, config.namespace), caBundle }, guarded);
      return { found, webhooks, bundle };
    },
    async apply({ found, webhooks, bundle }) {
      const [text, { resourceVersion }] = [JSON.stringify(webhooks), found.metadata];
      if (written?.version !== resourceVersion || written.text !== text) {
        written = { version: await objects.put({ ...found, webhooks }), text };
        if (written.version !== resourceVersion) log.info({ webhooks: webhooks.length }, "registered the webhooks");
      }
      certificates.onPublished?.(bundle.pem);
    },
  });
}
