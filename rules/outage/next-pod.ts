import { type Container, podTemplate, type WorkloadKind } from "../../schemas/kubernetes/workload.ts";
import { itemsAt, textAt, valueAt } from "../documents/values.ts";
import { withProfile } from "../exact/pinned.ts";
import { completionIndex, withCompletionIndex } from "../workload/controller-fields.ts";
import { mapContainers, serviceAccountOf, type Workload } from "../workload/workload.ts";

/** The kinds whose controllers make pods themselves. */
export const podOwnerKinds = ["DaemonSet", "StatefulSet", "ReplicaSet", "ReplicationController", "Job"];

/** Whether it would make a pod if it lost one, or if a node joined. */
export function wantsPods(controller: unknown): boolean {
  return !hasEnded(controller) && valueAt(controller, ["spec", "replicas"]) !== 0;
}

/** Whether it is a Job that has finished. */
export function hasEnded(controller: unknown): boolean {
  return itemsAt(controller, ["status", "conditions"]).some(
    (it) => ["Complete", "Failed"].includes(textAt(it, ["type"]) ?? "") && textAt(it, ["status"]) === "True",
  );
}

/**
 * A pod that a controller will make, as far as its fingerprint goes: the template, with what the controller and the API
 * server add. `workload` is what was read from that controller.
 */
export function nextPodOf({ kind, template }: WorkloadKind, controller: unknown, workload: Workload): object {
  const { name, namespace, labels } = workload;
  const [podName, annotations] = [`${name}-0`, { ...workload.annotations, [completionIndex]: "0" }];
  const isIndexed = textAt(controller, ["spec", "completionMode"]) === "Indexed";
  const given = podTemplate.parse(valueAt(controller, template)).spec;
  const spec = mapContainers(given, (container) => {
    const ported = given.hostNetwork ? withHostPorts(container) : container;
    // The API server turns an AppArmor annotation into a field, and takes no field away.
    const profiled = withProfile(ported, workload);
    const filled = profiled.securityContext?.appArmorProfile ? profiled : ported;
    return isIndexed ? withCompletionIndex(filled) : filled;
  });
  spec.serviceAccountName = serviceAccountOf(workload);
  spec.enableServiceLinks ??= true;
  if (isIndexed || kind === "StatefulSet") spec.hostname = podName;
  if (kind === "StatefulSet") {
    const claims = itemsAt(controller, ["spec", "volumeClaimTemplates"]).map(
      (it) => textAt(it, ["metadata", "name"]) ?? "",
    );
    spec.subdomain = textAt(controller, ["spec", "serviceName"]) || undefined;
    spec.volumes = [
      ...claims.map((claim) => ({ name: claim, persistentVolumeClaim: { claimName: `${claim}-${podName}` } })),
      ...(spec.volumes?.filter((volume) => !claims.includes(volume.name)) ?? []),
    ];
  }
  const ownerReferences = [{ kind, name, controller: true }];
  return { metadata: { name: podName, namespace, labels, annotations, ownerReferences }, spec };
}

function withHostPorts(container: Container): Container {
  const ports = container.ports?.map((it) => ({ ...it, hostPort: it.hostPort || Number(it.containerPort) }));
  return { ...container, ports };
}
