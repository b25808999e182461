import type { Budget } from "./budget.ts";
import { type Instruction, ops, type Program, programOf } from "./program.ts";

/** Bits of an instruction's `arg`. */
const flags = { foldsCase: 1, atStart: 4, atEnd: 8 };
/** Beside `s` and `k`, the two characters that are not ASCII and fold to it. */
const foldedToAscii = [0x17f, 0x212a];
const lastCharacter = 0x10ffff;

/** What cannot be followed exactly, such as `\b`, is taken to match in a `wanted` pattern and to fail in any other. */
interface Machine extends Program {
  isWanted: boolean;
}

/**
 * A text that every `wanted` pattern matches and no `unwanted` one does, found by running all of them side by side on
 * every kind of character. Nothing means that there is certainly none. A text that is found may be a false alarm.
 */
export function findText(wanted: readonly string[], unwanted: readonly string[], budget: Budget): string | undefined {
  const machines = [...wanted, ...unwanted].map((pattern, at): Machine => {
    const { start, inst } = programOf(pattern);
    budget.spend(inst.length);
    return { start, inst, isWanted: at < wanted.length };
  });
  const reached = new Map([["start", { text: "", positions: machines.map(({ start }) => [start]) }]]);

  for (const { text, positions } of reached.values()) {
    const stopsOf = (assertions: number) =>
      machines.map((it, at) => stopsFrom(it, positions[at] ?? [], assertions | (text ? 0 : flags.atStart), budget));
    const atEnd = stopsOf(flags.atEnd);
    if (machines.every(({ isWanted }, at) => isWanted === atEnd[at]?.some(({ op }) => op === ops.match))) return text;

    const waiting = stopsOf(0).map((stops) => stops.filter(({ op }) => op >= ops.firstRune));
    for (const character of kindsOfCharacter(waiting.flat())) {
      const next = machines.map((machine, at) => {
        budget.spend(1 + (waiting[at]?.length ?? 0));
        const outs = waiting[at]?.filter((it) => takes(it, character, machine)).map(({ out }) => out);
        return [...new Set(outs)].sort((a, b) => a - b);
      });
      const key = next.join(" ");
      if (!reached.has(key) && wanted.every((_, at) => next[at]?.length))
        reached.set(key, { text: text + String.fromCodePoint(character), positions: next });
    }
  }
  return undefined;
}

/** The instructions that read a character or end a match, as far as they can be reached without reading one. */
function stopsFrom({ inst, isWanted }: Machine, positions: number[], assertions: number, budget: Budget) {
  const [visited, stops] = [new Set(positions), [] as Instruction[]];
  const known = flags.atStart | flags.atEnd;
  for (const at of visited) {
    const it = inst[at];
    if (!it || it.op === ops.fail) continue;
    if (it.op === ops.match || it.op >= ops.firstRune) stops.push(it);
    else if (it.op !== ops.assertion || (it.arg & ~(isWanted ? assertions | ~known : assertions)) === 0) {
      visited.add(it.out);
      if (it.op <= ops.lastBranch) visited.add(it.arg);
    }
  }
  budget.spend(visited.size);
  return stops;
}

function takes(instruction: Instruction, character: number, { isWanted }: Machine): boolean {
  const [rune = 0] = instruction.runes;
  if (!(instruction.arg & flags.foldsCase) || rune < 0x80) return instruction.matchRune(character);
  return isWanted || character === rune;
}

/** The first character of each range within which none of the instructions tells one character from another. */
function kindsOfCharacter(instructions: Instruction[]): number[] {
  const starts = new Set([0]);
  for (const { runes, arg } of instructions) {
    const cases = arg & flags.foldsCase ? [...runes].flatMap((it) => [it ^ 0x20, ...foldedToAscii]) : [];
    for (const rune of [...runes, ...cases]) starts.add(rune).add(Math.min(rune + 1, lastCharacter));
  }
  return [...starts];
}
