import { HallpassError } from "../../schemas/errors.ts";
import { devicesPrefix } from "../../schemas/kubernetes/markers.ts";
import { collect } from "../collections/lists.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";

/** The devices that a pod's annotations ask for, by container. */
export function deviceRequestsIn(
  annotations: Readonly<Record<string, string>>,
): { container: string; devices: string[] }[] {
  return collect(Object.keys(annotations), (key) => {
    if (!key.startsWith(devicesPrefix)) return undefined;
    const devices = unique(
      (annotations[key] ?? "")
        .split(",")
        .map((it) => it.trim())
        .filter(Boolean),
    );
    return devices.length > 0 ? { container: key.slice(devicesPrefix.length), devices } : undefined;
  });
}

export function notGranted(devices: string[], why: string): HallpassError {
  return new HallpassError("invalid", `The device ${printable(devices.join(", "), 600)} is not granted: ${why}.`);
}
