import { containerField, fromContainers } from "../workload/workload.ts";
import { type Constraint, celList } from "./constraint.ts";
import { except, onWindows } from "./except.ts";
import { fromSecurityContexts, inSecurityContexts } from "./security-contexts.ts";

const confined = ["RuntimeDefault", "Localhost"];

export const seccompNotOff: Constraint = {
  exemption: "hallpass-seccomp",
  limitedBy: "value",
  violations: (spec) =>
    fromSecurityContexts(spec, ({ seccompProfile: profile }) =>
      profile && !confined.includes(profile.type)
        ? [{ field: "seccompProfile", does: "turns seccomp off", value: profile.type }]
        : [],
    ),
  filter: inSecurityContexts(
    (it) => `!(${it}.?seccompProfile.?type.orValue('RuntimeDefault') in ${celList(confined)})`,
  ),
};

const seccompSet: Constraint = {
  ...seccompNotOff,
  violations: (spec, annotations) => [
    ...seccompNotOff.violations(spec, annotations),
    ...fromContainers(spec, (container, list) =>
      (container.securityContext?.seccompProfile ?? spec.securityContext?.seccompProfile)
        ? []
        : [
            {
              field: `${containerField(list, container)}.securityContext.seccompProfile`,
              does: "sets no seccomp profile",
              value: "unset",
            },
          ],
    ),
  ],
  filter: {
    ...seccompNotOff.filter,
    container: `${seccompNotOff.filter.container} || !has(own.seccompProfile) && !has(pod.seccompProfile)`,
  },
};

export const seccompOn = except(onWindows, seccompSet, seccompNotOff);
