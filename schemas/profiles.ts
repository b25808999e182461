/** A profile is the set of constraints that a workload must keep to, unless an allowlist exempts it. */
export const profileNames = ["autopilot"] as const;
export type ProfileName = (typeof profileNames)[number];

/** What happens to a workload that no allowlist admits: it is refused, the client is warned, or it is only recorded. */
export const modes = ["enforce", "warn", "audit"] as const;
export type Mode = (typeof modes)[number];
