import { printable } from "../text/printable.ts";
import { volumeTypes } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

const permitted = new Set([
  "configMap",
  "csi",
  "downwardAPI",
  "emptyDir",
  "ephemeral",
  "gcePersistentDisk",
  "hostPath",
  "image",
  "nfs",
  "persistentVolumeClaim",
  "projected",
  "secret",
]);

export const unusualVolumeTypes: Constraint = {
  exemption: "hallpass-volume-types",
  limitedBy: "value",
  breaches: (spec) =>
    (spec.volumes ?? []).flatMap((volume) =>
      volumeTypes(volume)
        .filter((type) => !permitted.has(type))
        .map((type) => ({
          field: `volumes[${printable(volume.name)}]`,
          does: `has a volume of type ${printable(type)}`,
          value: type,
        })),
    ),
};
