import type { Container, PodSpec } from "../../schemas/workload.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Breach, Filter } from "./constraint.ts";

type SecurityContext = NonNullable<PodSpec["securityContext"] | Container["securityContext"]>;

/** Collects what `visit` finds in the pod's security context, and in each container's. Its fields are relative to those. */
export function fromSecurityContexts(spec: PodSpec, visit: (context: SecurityContext) => Breach[]): Breach[] {
  const own = fromContainers(spec, (container, list) => {
    const breaches = container.securityContext ? visit(container.securityContext) : [];
    return breaches.length > 0 ? within(`${containerField(list, container)}.`, breaches) : breaches;
  });
  return spec.securityContext ? within("", visit(spec.securityContext)).concat(own) : own;
}

function within(owner: string, breaches: Breach[]): Breach[] {
  return breaches.map((breach) => ({ ...breach, field: `${owner}securityContext.${breach.field}` }));
}

/** One CEL test, for both kinds of security context. */
export function inSecurityContexts(test: (context: string) => string): Filter {
  return { pod: test("pod"), container: test("own") };
}
