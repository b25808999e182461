import { flags, type Instruction, ops, type Program } from "./program.ts";

/** A character of no real text. With it, a search can ask which kind of instruction reads a part of a match. */
export const marker = "\u{e000}";

/** The same program, in which the chosen instructions and no others also read the marker. */
export function marked({ start, inst }: Program, isChosen: (instruction: Instruction) => boolean): Program {
  const code = marker.charCodeAt(0);
  const mark = (it: Instruction): Instruction => {
    const takesMarker = isChosen(it);
    const matchRune = (character: number) => (character === code ? takesMarker : it.matchRune(character));
    return changed(it, { op: takesMarker ? ops.firstRune : it.op, matchRune });
  };
  return { start, inst: inst.map((it) => (it.op < ops.firstRune ? it : mark(it))) };
}

/** A program for each text that the first matches, followed by one that the second matches. */
export function joined(first: Program, second: Program): Program {
  const shift = first.inst.length;
  const leading = first.inst.map((it) => {
    if (it.op === ops.match) return changed(it, { op: ops.nothing, out: second.start + shift });
    return it.op === ops.assertion && it.arg & (flags.atEnd | flags.atLineEnd) ? changed(it, { op: ops.nothing }) : it;
  });
  const trailing = second.inst.map((it) =>
    changed(it, { out: it.out + shift, arg: it.op <= ops.lastBranch ? it.arg + shift : it.arg }),
  );
  return { start: first.start, inst: [...leading, ...trailing] };
}

function changed(instruction: Instruction, changes: Partial<Instruction>): Instruction {
  const { op, out, arg, runes } = instruction;
  return { op, out, arg, runes, matchRune: (character) => instruction.matchRune(character), ...changes };
}
