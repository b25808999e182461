import { containerField, fromContainers } from "../workload/workload.ts";
import { except, onWindows } from "./except.ts";

export const privilegeEscalation = except(onWindows, {
  exemption: "hallpass-privilege-escalation",
  limitedBy: "container",
  violations: (spec) =>
    fromContainers(spec, (container, list) => {
      if (container.securityContext?.allowPrivilegeEscalation === false) return [];
      const field = `${containerField(list, container)}.securityContext.allowPrivilegeEscalation`;
      return [{ field, does: "allows privilege escalation", container }];
    }),
  filter: { container: "own.?allowPrivilegeEscalation.orValue(true)" },
});
