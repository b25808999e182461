import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { type LiveObject, pathOf, resourceOfKind, resources } from "../../../clients/kubernetes/resources.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { podKind } from "../../../schemas/kubernetes/workload.ts";
import { gatewayAudience } from "../../../schemas/messages/node-api.ts";
import { containerCgroup } from "../../processes/cgroups.ts";

// There is no kubelet here, so the local stack does by hand what one would do for a node agent.

const yearSeconds = 365 * 24 * 60 * 60;

interface TokenRequest {
  namespace: string;
  account: string;
  audience?: string;
  /** A Pod or a Node, from which the token takes its node. */
  boundTo?: { kind: string; name: string };
}

export async function requestToken(
  api: KubeApi,
  { namespace, account, audience = gatewayAudience, boundTo }: TokenRequest,
): Promise<string> {
  const accounts = { ...resources.serviceAccounts, namespace };
  await api.apply(accounts, { metadata: { name: account } });
  const spec = {
    audiences: [audience],
    expirationSeconds: yearSeconds,
    boundObjectRef: boundTo && { apiVersion: "v1", ...boundTo },
  };
  const { body } = await api.call({ method: "POST", path: `${pathOf(accounts, account)}/token`, body: { spec } });
  return String(valueAt(body, ["status", "token"]));
}

/** Says that a pod's first container is running, and returns the cgroup that it would be in. */
export async function markRunning(api: KubeApi, pod: LiveObject, imageID: string): Promise<string> {
  const { name, namespace, uid } = pod.metadata;
  const [id, container] = [sha256(String(uid)), valueAt(pod, ["spec", "containers", 0])];
  const running = {
    name: valueAt(container, ["name"]),
    image: valueAt(container, ["image"]),
    imageID,
    containerID: `containerd://${id}`,
  };
  await api.call({
    method: "PATCH",
    path: `${pathOf(resourceOfKind(podKind, namespace), name)}/status`,
    contentType: "application/merge-patch+json",
    body: { status: { phase: "Running", containerStatuses: [running] } },
  });
  return containerCgroup(String(uid), id);
}
