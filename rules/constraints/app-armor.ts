import { printable } from "../text/printable.ts";
import { appArmorAnnotation } from "../workload/app-armor.ts";
import { type Constraint, celList } from "./constraint.ts";
import { fromSecurityContexts, inSecurityContexts } from "./security-contexts.ts";

const confined = ["RuntimeDefault", "Localhost"];
const inFields = inSecurityContexts(
  (it) => `!(${it}.?appArmorProfile.?type.orValue('RuntimeDefault') in ${celList(confined)})`,
);

export const appArmor: Constraint = {
  exemption: "hallpass-apparmor",
  violations: (spec, annotations) => [
    ...fromSecurityContexts(spec, ({ appArmorProfile }) =>
      appArmorProfile && !confined.includes(appArmorProfile.type)
        ? [{ field: "appArmorProfile", does: "turns AppArmor off" }]
        : [],
    ),
    ...Object.entries(annotations)
      .filter(([key, value]) => key.startsWith(appArmorAnnotation) && !/^$|^runtime\/default$|^localhost\//.test(value))
      .map(([key]) => ({ field: `metadata.annotations[${printable(key)}]`, does: "turns AppArmor off" })),
  ],
  filter: {
    ...inFields,
    pod: `${inFields.pod} || annotations.exists(key, key.startsWith('${appArmorAnnotation}') &&
      annotations[key] != 'runtime/default' && !annotations[key].startsWith('localhost/'))`,
  },
};
