import type { PodSpec } from "../../schemas/kubernetes/workload.ts";
import type { Constraint, Filter } from "./constraint.ts";

/** A kind of pod, in code and in CEL. The CEL must hold of no pod of which the code does not. */
interface Condition {
  holds(spec: PodSpec): boolean;
  cel: string;
}

/** Root in a user namespace is nobody on the node. */
export const inUserNamespace: Condition = {
  holds: (spec) => spec.hostUsers === false,
  cel: "!spec.?hostUsers.orValue(true)",
};

/** The API server forbids Linux's settings in such a pod. */
export const onWindows: Condition = {
  holds: (spec) => spec.os?.name === "windows",
  cel: "spec.?os.?name.orValue('') == 'windows'",
};

/** A constraint that does not apply to one kind of pod. `otherwise` applies to those instead. */
export function except(condition: Condition, constraint: Constraint, otherwise?: Constraint): Constraint {
  const part = (name: keyof Filter) => {
    const [usual, excepted] = [constraint.filter[name], otherwise?.filter[name]];
    return (usual ?? excepted) && `${condition.cel} ? (${excepted ?? false}) : (${usual ?? false})`;
  };
  return {
    ...constraint,
    violations: (spec, annotations) =>
      (condition.holds(spec) ? otherwise : constraint)?.violations(spec, annotations) ?? [],
    filter: { pod: part("pod"), container: part("container"), volume: part("volume") },
  };
}
