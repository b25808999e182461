import type { Constraint } from "./constraint.ts";

/** A constraint of `standard` that asks more than GKE does. `onGke` is the part of it that GKE has, if any. */
export function beyondGke(constraint: Constraint, onGke?: Constraint): Constraint {
  return {
    ...constraint,
    violations(spec, annotations) {
      const known = onGke?.violations(spec, annotations);
      if (known?.length) return known;
      return constraint.violations(spec, annotations).map((violation) => ({ ...violation, isBeyondGke: true }));
    },
  };
}
