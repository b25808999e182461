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

export const ops = {
  lastBranch: 2,
  assertion: 4,
  fail: 5,
  match: 6,
  nothing: 7,
  firstRune: 8,
  oneRune: 9,
  firstAnyRune: 10,
};

/** What an instruction of the kind `oneRune` reads. */
export function onlyCharacter({ runes: [rune = 0] }: Instruction): string {
  return String.fromCodePoint(rune);
}

export function programOf(pattern: string): Program {
  return RE2JS.compile(pattern).re2().prog;
}

/** Bits of an instruction's `arg`. */
export const flags = { foldsCase: 1, atLineStart: 1, atLineEnd: 2, atStart: 4, atEnd: 8 };

/** Compiles a pattern of our own when it is first needed. */
export function lazyProgram(pattern: string): () => Program {
  let program: Program | undefined;
  return () => (program ??= programOf(pattern));
}
