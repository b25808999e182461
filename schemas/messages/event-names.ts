/** What nodes see. There can be very many, so they have a stream of their own. */
export const runtimeEventNames = ["runtime", "dropped"] as const;
export type RuntimeEventName = (typeof runtimeEventNames)[number];

/** About a file, a cluster, or the whole fleet. Each is a token in its event's type and subject. */
export const eventNames = [
  "verified",
  "refused",
  "published",
  "removed",
  "promoted",
  "halted",
  "undone",
  "restored",
  "expiring",
  "installed",
  "admitted",
  "denied",
  "static",
  "connection",
  "break-glass",
  "held",
  "released",
  "holdings",
  "revoked",
  "lifted",
  "finding",
  "cleared",
  "unpinned",
  ...runtimeEventNames,
] as const;
export type EventName = (typeof eventNames)[number];
