import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const hostProcess: Constraint = {
  exemption: "hallpass-host-process",
  limitedBy: "container",
  violations: (spec) =>
    fromContainers(spec, (container, list) => {
      const own = container.securityContext?.windowsOptions?.hostProcess;
      if (!own && !spec.securityContext?.windowsOptions?.hostProcess) return [];
      const field = `${own ? `${containerField(list, container)}.` : ""}securityContext.windowsOptions.hostProcess`;
      return [{ field, does: "runs a Windows HostProcess container", container }];
    }),
  filter: {
    pod: "pod.?windowsOptions.?hostProcess.orValue(false)",
    container: "own.?windowsOptions.?hostProcess.orValue(false)",
  },
};
