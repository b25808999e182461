export const exitStatus = {
  success: 0,
  /** A negative verdict: denied, or invalid. */
  refused: 1,
  /** Wrong usage, unreadable input, or anything else that kept the command from a verdict. */
  trouble: 2,
  /** The inventory's answer, where nothing is known to be affected and something is not known to be clean. */
  unknown: 3,
} as const;

export type ExitStatus = (typeof exitStatus)[keyof typeof exitStatus];
