import type { PodSpec } from "../../schemas/workload.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Breach } from "./constraint.ts";
import { except, inUserNamespace } from "./except.ts";
import { inSecurityContexts } from "./security-contexts.ts";

export const runAsNonRoot = except(inUserNamespace, {
  exemption: "hallpass-run-as-non-root",
  limitedBy: "container",
  breaches: (spec) => breachesOf(spec, "runAsNonRoot", "may run as root", [false, undefined]),
  filter: {
    pod: "!pod.?runAsNonRoot.orValue(true)",
    container: "!own.?runAsNonRoot.orValue(pod.?runAsNonRoot.orValue(false))",
  },
});

export const runAsUser = except(inUserNamespace, {
  exemption: "hallpass-run-as-user",
  limitedBy: "container",
  breaches: (spec) => breachesOf(spec, "runAsUser", "runs as user 0", [0]),
  filter: inSecurityContexts((it) => `${it}.?runAsUser.orValue(1) == 0`),
});

/** Kubernetes objects to the pod's own setting even where every container overrides it. */
function breachesOf(spec: PodSpec, setting: "runAsNonRoot" | "runAsUser", does: string, refused: unknown[]): Breach[] {
  const [shared, podField] = [spec.securityContext?.[setting], `securityContext.${setting}`];
  const breaches = fromContainers(spec, (container, list): Breach[] => {
    const own = container.securityContext?.[setting];
    if (!refused.includes(own ?? shared)) return [];
    const field =
      own === undefined && shared !== undefined ? podField : `${containerField(list, container)}.${podField}`;
    return [{ field, does, container }];
  });
  return breaches.length === 0 && shared !== undefined && refused.includes(shared)
    ? [{ field: podField, does }]
    : breaches;
}
