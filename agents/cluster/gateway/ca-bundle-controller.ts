import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { gatewayObjects } from "../../../schemas/records/cluster-state.ts";
import type { CachePorts } from "../runtime/ports.ts";
import type { Certificates } from "../serving/certificates.ts";

/** Keeps the gateway's authorities in a ConfigMap. The kubelet mounts that, so a node agent needs no permission to read it. */
export function caBundleController(ports: CachePorts & { certificates: Certificates }): Controller {
  const [{ certificates, config }, name] = [ports, gatewayObjects.bundle];
  const resource = { ...resources.configMaps, namespace: config.namespace };
  const objects = new Reflector(ports, { resource, fieldSelector: `metadata.name=${name}` }, (it) => it);
  return defineController({
    name: "ca-bundle",
    watches: [objects, certificates],
    resyncMs: config.intervals.resync,
    warning: "cannot publish the certificate, and will try again",
    desired(now) {
      const [found, pem] = [objects.get(name), certificates.bundle(now)?.pem];
      return found && pem && objects.isWatching ? { found, pem } : undefined;
    },
    async apply({ found, pem }) {
      if (valueAt(found, ["data", "ca.crt"]) !== pem) await objects.put({ ...found, data: { "ca.crt": pem } });
      certificates.onPublished?.(pem);
    },
  });
}
