import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Grants } from "../../schemas/messages/node-api.ts";
import { admittedBy, type RunningPod } from "../admission/running-pods.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { deviceRequestsIn } from "../workload/device-requests.ts";
import { keyOfContainer } from "./container-key.ts";
import type { PlacedPod } from "./placed-pod.ts";

type Grant = Omit<Grants["pods"][number], "files">;

/** What a live pod gets of what it asks for, whatever admission made of it. Nothing, if it asks for no device. */
export function grantFor(
  pod: RunningPod,
  { uid, isStatic }: PlacedPod,
  allowlists: AllowlistIndex,
  now: number,
): Grant | undefined {
  const { spec, annotations } = pod.workload;
  const requests = deviceRequestsIn(annotations);
  if (requests.length === 0) return undefined;
  // No ephemeral container is matched here, so none is given a device.
  const names = [...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => name);
  const containers = requests
    .filter(({ container }) => names.includes(container))
    .map(({ container, devices }) => ({ key: keyOfContainer(uid, container), devices }));
  if (isStatic) return { uid, containers, refusal: "a static pod cannot be granted one" };
  if (admittedBy(pod, allowlists, now).length > 0) return { uid, containers };
  return {
    uid,
    containers,
    refusal: `no current allowlist admits the pod and names all its devices in ${annotation.devices}`,
  };
}
