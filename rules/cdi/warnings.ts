import { devicesPrefix, runtimeClass } from "../../schemas/kubernetes/markers.ts";
import { printable } from "../text/printable.ts";
import { deviceRequestsIn } from "../workload/device-requests.ts";
import { fromContainers, type Workload } from "../workload/workload.ts";

/** Why a workload that is admitted may still not get its devices. */
export function deviceWarnings({ spec, annotations }: Workload): string[] {
  const requests = deviceRequestsIn(annotations);
  if (requests.length === 0) return [];
  const names = fromContainers(spec, ({ name }) => [name]);
  return [
    ...(spec.runtimeClassName === runtimeClass
      ? []
      : [`it gets its devices only with runtimeClassName: ${runtimeClass}`]),
    ...requests
      .filter(({ container }) => !names.includes(container))
      .map(({ container }) => `"${devicesPrefix}${printable(container)}" names no container`),
  ];
}
