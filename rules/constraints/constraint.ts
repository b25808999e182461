import type { Container, PodSpec } from "../../schemas/workload.ts";

/** One place where a pod breaks a constraint. */
export interface Breach {
  field: string;
  /** Completes "it …": `mounts host path /var/lib/docker`. */
  does: string;
  /** For a constraint that is limited by value: what `hallpass.io/limits` must list. */
  value?: string | number;
  /** For one that is limited by container: the container whose entry must be listed there. */
  container?: Container;
}

export interface Constraint {
  exemption: string;
  /** Set where `matchingCriteria` has no field to bound the exemption, so that `hallpass.io/limits` must. */
  limitedBy?: "value" | "container";
  breaches(spec: PodSpec): Breach[];
}
