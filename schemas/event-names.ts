/** About a file, and then about a cluster. Each is a token in its event's type and subject. */
export const eventNames = [
  "verified",
  "refused",
  "published",
  "removed",
  "expiring",
  "installed",
  "admitted",
  "denied",
  "static",
  "connection",
] as const;
export type EventName = (typeof eventNames)[number];
