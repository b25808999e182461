import { devicesPrefix } from "../../schemas/kubernetes/markers.ts";
import { printable } from "../text/printable.ts";
import { deviceRequestsIn } from "../workload/device-requests.ts";
import type { Constraint } from "./constraint.ts";

/** An allowlist lifts it by naming the devices in an annotation, and need not list it among its exemptions. */
export const devices: Constraint = {
  exemption: "hallpass-devices",
  violations: (_, annotations) =>
    deviceRequestsIn(annotations).flatMap(({ container, devices }) =>
      devices.map((value) => ({
        field: `metadata.annotations[${devicesPrefix}${printable(container)}]`,
        does: `asks for the device ${printable(value)}`,
        value,
      })),
    ),
  filter: { pod: `annotations.exists(key, key.startsWith('${devicesPrefix}'))` },
};
