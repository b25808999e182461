import type { PodSpec } from "../../schemas/kubernetes/workload.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Violation } from "./constraint.ts";
import { except, inUserNamespace } from "./except.ts";
import { inSecurityContexts } from "./security-contexts.ts";

export const runAsNonRoot = except(inUserNamespace, {
  exemption: "hallpass-run-as-non-root",
  limitedBy: "container",
  violations: (spec) => violationsOf(spec, "runAsNonRoot", "may run as root", [false, undefined]),
  filter: {
    pod: "!pod.?runAsNonRoot.orValue(true)",
    container: "!own.?runAsNonRoot.orValue(pod.?runAsNonRoot.orValue(false))",
  },
});

export const runAsUser = except(inUserNamespace, {
  exemption: "hallpass-run-as-user",
  limitedBy: "container",
  violations: (spec) => violationsOf(spec, "runAsUser", "runs as user 0", [0]),
  filter: inSecurityContexts((it) => `${it}.?runAsUser.orValue(1) == 0`),
});

/** Kubernetes objects to the pod's own setting even where every container overrides it. */
function violationsOf(
  spec: PodSpec,
  setting: "runAsNonRoot" | "runAsUser",
  does: string,
  refused: unknown[],
): Violation[] {
  const [shared, podField] = [spec.securityContext?.[setting], `securityContext.${setting}`];
  const violations = fromContainers(spec, (container, list): Violation[] => {
    const own = container.securityContext?.[setting];
    if (!refused.includes(own ?? shared)) return [];
    const field =
      own === undefined && shared !== undefined ? podField : `${containerField(list, container)}.${podField}`;
    return [{ field, does, container }];
  });
  return violations.length === 0 && shared !== undefined && refused.includes(shared)
    ? [{ field: podField, does }]
    : violations;
}
