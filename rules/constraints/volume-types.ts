import { printable } from "../text/printable.ts";
import { volumeTypes } from "../workload/workload.ts";
import { type Breach, type Constraint, celList } from "./constraint.ts";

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
    breaches({ volumes = [] }) {
      const breaches: Breach[] = [];
      for (const volume of volumes) {
        for (const type of volumeTypes(volume)) {
          if (permitted.includes(type)) continue;
          breaches.push({
            field: `volumes[${printable(volume.name)}]`,
            does: `has a volume of type ${printable(type)}`,
            value: type,
          });
        }
      }
      return breaches;
    },
    filter: { volume: `v.exists(key, !(key in ${celList(["name", ...permitted])}))` },
  };
}
