import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, resources } from "../../../clients/kubernetes/resources.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { gatewayObjects } from "../../../schemas/cluster-state.ts";
import type { AgentContext } from "../context.ts";
import type { Publisher } from "../serving/serving.ts";

/** Keeps the gateway's authorities in a ConfigMap. The kubelet mounts that, so a node agent needs no permission to read it. */
export class BundlePublisher implements Publisher {
  readonly #objects: Reflector<LiveObject>;

  constructor({ api, log, config }: AgentContext, onChange: () => void) {
    const resource = { ...resources.configMaps, namespace: config.namespace };
    this.#objects = new Reflector({
      api,
      log,
      resource,
      fieldSelector: `metadata.name=${gatewayObjects.bundle}`,
      read: (it) => it,
      onChange,
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#objects.run(signal);
  }

  readonly publish = async (bundle: string | undefined): Promise<boolean> => {
    const found = this.#objects.items.get(gatewayObjects.bundle)?.value;
    if (!found || !this.#objects.isFollowing) return false;
    if (bundle && valueAt(found, ["data", "ca.crt"]) !== bundle)
      await this.#objects.put({ ...found, data: { "ca.crt": bundle } });
    return true;
  };
}
