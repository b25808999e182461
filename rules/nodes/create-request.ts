import { HallpassError } from "../../schemas/errors.ts";
import type { CreateRequest, RuntimeSpec } from "../../schemas/messages/runtime-spec.ts";
import { collect } from "../collections/lists.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { deviceRequestsIn } from "../workload/device-requests.ts";
import { placeOfPath } from "./cgroup.ts";

/** Under containerd, and under CRI-O. */
const nameAnnotations = ["io.kubernetes.cri.container-name", "io.kubernetes.container.name"];

/** Nothing for a sandbox, or for a container that is in no pod. The pod is read from the cgroup, which it cannot choose. */
export function createRequestIn({ annotations, linux }: RuntimeSpec, container: string): CreateRequest | undefined {
  const [name, ...others] = unique(collect(nameAnnotations, (key) => annotations?.[key]));
  const { pod } = placeOfPath(`/${linux?.cgroupsPath ?? ""}`);
  if (others.length > 0)
    throw new HallpassError(
      "invalid",
      `The container has two names. Remove ${nameAnnotations.join(" and ")} from its pod's annotations.`,
    );
  if (!name || name === "POD") return undefined;
  const asked = deviceRequestsIn(annotations ?? {}).find((it) => it.container === name)?.devices ?? [];
  if (!pod && asked.length > 0)
    throw new HallpassError(
      "invalid",
      `The container asks for ${printable(asked.join(", "))}, and its cgroup names no pod.`,
    );
  return pod ? { version: 1, pod, container, name, asked } : undefined;
}
