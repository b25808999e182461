import { printable } from "../text/printable.ts";
import { volumeTypes } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";
import { celList } from "./constraint.ts";

/** Host paths have a constraint of their own. */
const restricted = [
  "configMap",
  "csi",
  "downwardAPI",
  "emptyDir",
  "ephemeral",
  "hostPath",
  "image",
  "persistentVolumeClaim",
  "projected",
  "secret",
];

export const unusualVolumeTypes = onlyTypes([...restricted, "gcePersistentDisk", "nfs"]);
export const restrictedVolumeTypes = onlyTypes(restricted);

function onlyTypes(permitted: string[]): Constraint {
  return {
    exemption: "hallpass-volume-types",
    limitedBy: "value",
    breaches: (spec) =>
      (spec.volumes ?? []).flatMap((volume) =>
        volumeTypes(volume)
          .filter((type) => !permitted.includes(type))
          .map((type) => ({
            field: `volumes[${printable(volume.name)}]`,
            does: `has a volume of type ${printable(type)}`,
            value: type,
          })),
      ),
    filter: { volume: `v.exists(key, !(key in ${celList(["name", ...permitted])}))` },
  };
}
