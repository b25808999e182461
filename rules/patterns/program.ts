import { RE2JS } from "re2js";

/** An instruction of RE2's, as re2js holds it. */
export interface Instruction {
  op: number;
  out: number;
  arg: number;
  /** One character, or the first and last of each range. */
  runes: Iterable<number>;
  matchRune(character: number): boolean;
}

/** A compiled pattern. Following its paths answers a question about all that it matches, however it was written. */
export interface Program {
  start: number;
  inst: Instruction[];
}

export const ops = { lastBranch: 2, assertion: 4, fail: 5, match: 6, firstRune: 8, firstAnyRune: 10 };

export function programOf(pattern: string): Program {
  return RE2JS.compile(pattern).re2().prog;
}
