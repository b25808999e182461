import type { Constraint } from "./constraint.ts";

/** A constraint of `standard` that asks more than GKE does. `onGke` is the part of it that GKE has, if any. */
export function beyondGke(constraint: Constraint, onGke?: Constraint): Constraint {
  return {
    ...constraint,
    breaches(spec, annotations) {
      const known = onGke?.breaches(spec, annotations);
      if (known?.length) return known;
      return constraint.breaches(spec, annotations).map((breach) => ({ ...breach, isBeyondGke: true }));
    },
  };
}
