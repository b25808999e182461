import type { Container, PodSpec } from "../../schemas/kubernetes/workload.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Filter, Violation } from "./constraint.ts";

type SecurityContext = NonNullable<PodSpec["securityContext"] | Container["securityContext"]>;

/** Collects what `visit` finds in the pod's security context, and in each container's. Its fields are relative to those. */
export function fromSecurityContexts(spec: PodSpec, visit: (context: SecurityContext) => Violation[]): Violation[] {
  const own = fromContainers(spec, (container, list) => {
    const violations = container.securityContext ? visit(container.securityContext) : [];
    return violations.length > 0 ? within(`${containerField(list, container)}.`, violations) : violations;
  });
  return spec.securityContext ? within("", visit(spec.securityContext)).concat(own) : own;
}

function within(owner: string, violations: Violation[]): Violation[] {
  return violations.map((violation) => ({ ...violation, field: `${owner}securityContext.${violation.field}` }));
}

/** One CEL test, for both kinds of security context. */
export function inSecurityContexts(test: (context: string) => string): Filter {
  return { pod: test("pod"), container: test("own") };
}
