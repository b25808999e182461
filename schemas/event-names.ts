/** About a file, a cluster, or the whole fleet. Each is a token in its event's type and subject. */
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
  "break-glass",
  "held",
  "holdings",
  "revoked",
  "lifted",
] as const;
export type EventName = (typeof eventNames)[number];
