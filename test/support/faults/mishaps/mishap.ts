import type { Fleet } from "./fleet.ts";

/** Its steps throw if the outcome is wrong. */
export interface Mishap {
  name: string;
  /** What must be so before the mishap, which is not timed. */
  prepare?(): Promise<unknown>;
  /** Makes the mistake, and returns once the outcome is right. */
  inflict(): Promise<unknown>;
  /** Further checks while it stands, which are not timed. It may return a remark for the row. */
  inspect?(): Promise<unknown>;
  /** Puts it right, also after a step has thrown. */
  mend?(): Promise<unknown>;
}

export type Mishaps = (fleet: Fleet) => Mishap[];
