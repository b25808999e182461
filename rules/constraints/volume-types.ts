import { printable } from "../text/printable.ts";
import { volumeTypes } from "../workload/workload.ts";
import { type Constraint, celList, type Violation } from "./constraint.ts";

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
    violations({ volumes = [] }) {
      const violations: Violation[] = [];
      for (const volume of volumes) {
        for (const type of volumeTypes(volume)) {
          if (permitted.includes(type)) continue;
          violations.push({
            field: `volumes[${printable(volume.name)}]`,
            does: `has a volume of type ${printable(type)}`,
            value: type,
          });
        }
      }
      return violations;
    },
    filter: { volume: `v.exists(key, !(key in ${celList(["name", ...permitted])}))` },
  };
}
