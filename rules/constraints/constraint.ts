import type { Container, PodSpec } from "../../schemas/kubernetes/workload.ts";

/** One place where a pod breaks a constraint. */
export interface Violation {
  field: string;
  /** Completes "it …": `mounts host path /var/lib/docker`. */
  does: string;
  /** For a constraint that is limited by value: what `hallpass.io/limits` must list. */
  value?: string | number;
  /** For one that is limited by container: the container whose entry must be listed there. */
  container?: Container;
  /** In `standard`: GKE would not have asked about it, so a file written for GKE cannot be expected to list it. */
  isBeyondGke?: boolean;
}

export interface Constraint {
  exemption: string;
  /** Set where `matchingCriteria` has no field to bound the exemption, so that `hallpass.io/limits` must. */
  limitedBy?: "value" | "container";
  violations(spec: PodSpec, annotations: Readonly<Record<string, string>>): Violation[];
  filter: Filter;
}

/**
 * The same test in CEL, by which the API server decides whether to ask us at all. One part must be true of every pod that
 * has a violation. It may be true of others too, at the cost of a review. Each part can read:
 *
 * - `spec`, `pod` (its security context), `annotations`, `volumes`, and `containers` (of all three kinds);
 * - in `container`: `c`, and `own` (its security context);
 * - in `volume`: `v`.
 */
export interface Filter {
  pod?: string;
  container?: string;
  volume?: string;
}

/** A CEL literal. */
export function celList(items: Iterable<string>): string {
  return `[${[...items].map((item) => `'${item}'`).join(", ")}]`;
}
