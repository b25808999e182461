import type { Container, PodSpec } from "../../schemas/workload.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Breach, Filter } from "./constraint.ts";

type SecurityContext = NonNullable<PodSpec["securityContext"] | Container["securityContext"]>;

/** Collects what `visit` finds in the pod's security context, and in each container's. Its fields are relative to those. */
export function fromSecurityContexts(spec: PodSpec, visit: (context: SecurityContext) => Breach[]): Breach[] {
  const within = (context: SecurityContext | undefined, owner: () => string) =>
    (context ? visit(context) : []).map((breach) => ({
      ...breach,
      field: `${owner()}securityContext.${breach.field}`,
    }));
  return [
    ...within(spec.securityContext, () => ""),
    ...fromContainers(spec, (container, list) =>
      within(container.securityContext, () => `${containerField(list, container)}.`),
    ),
  ];
}

/** One CEL test, for both kinds of security context. */
export function inSecurityContexts(test: (context: string) => string): Filter {
  return { pod: test("pod"), container: test("own") };
}
