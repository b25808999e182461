import type { Budget } from "./budget.ts";
import { flags, type Instruction, ops, type Program } from "./program.ts";

/** All the places that a program can be in after some text. */
export interface State {
  id: number;
  /** The instructions that can read the next character. */
  waiting: Instruction[];
  isMatch: boolean;
  /** No longer text can match. */
  isDead: boolean;
  /** Those of its successors that have been asked for, by character. */
  next: Map<number, State>;
}

/** Runs a program as a deterministic automaton, whose states are made as they are reached. */
export class Machine {
  readonly start: State;
  readonly #inst: Instruction[];
  readonly #isGenerous: boolean;
  readonly #budget: Budget;
  readonly #states = new Map<string, State>();

  /** What cannot be followed exactly, such as `\b`, matches if `isGenerous`, and otherwise fails. */
  constructor({ start, inst }: Program, isGenerous: boolean, budget: Budget) {
    budget.spend(inst.length);
    this.#inst = inst;
    this.#isGenerous = isGenerous;
    this.#budget = budget;
    this.start = this.#stateAt([start], flags.atStart);
  }

  after(state: State, character: number): State {
    const known = state.next.get(character);
    if (known) return known;
    this.#budget.spend(1 + state.waiting.length);
    const positions: number[] = [];
    for (const it of state.waiting) if (this.#takes(it, character)) positions.push(it.out);
    const next = this.#stateAt(positions.length > 1 ? [...new Set(positions)].sort((a, b) => a - b) : positions, 0);
    state.next.set(character, next);
    return next;
  }

  #stateAt(positions: number[], assertions: number): State {
    const key = `${assertions} ${positions.join()}`;
    const known = this.#states.get(key);
    if (known) return known;
    const waiting = this.#stopsFrom(positions, assertions).filter(({ op }) => op !== ops.match);
    const isMatch = this.#stopsFrom(positions, assertions | flags.atEnd).some(({ op }) => op === ops.match);
    const state = {
      id: this.#states.size,
      waiting,
      isMatch,
      isDead: !isMatch && waiting.length === 0,
      next: new Map(),
    };
    this.#states.set(key, state);
    return state;
  }

  #stopsFrom(positions: number[], assertions: number): Instruction[] {
    const holding = this.#isGenerous ? assertions | ~(flags.atStart | flags.atEnd) : assertions;
    return stopsFrom(this.#inst, positions, holding, this.#budget).flatMap((at) => this.#inst[at] ?? []);
  }

  #takes(instruction: Instruction, character: number): boolean {
    if (!(instruction.arg & flags.foldsCase)) return instruction.matchRune(character);
    const [rune = 0] = instruction.runes;
    return rune < 0x80 ? instruction.matchRune(character) : this.#isGenerous || character === rune;
  }
}

/** The places that read a character or end a match, as far as they are reached without reading one, while `assertions` hold. */
export function stopsFrom(inst: Instruction[], positions: number[], assertions: number, budget: Budget): number[] {
  const visited = new Set(positions);
  const stops: number[] = [];
  for (const at of visited) {
    const it = inst[at];
    if (!it || it.op === ops.fail) continue;
    if (it.op === ops.match || it.op >= ops.firstRune) stops.push(at);
    else if (it.op !== ops.assertion || (it.arg & ~assertions) === 0) {
      visited.add(it.out);
      if (it.op <= ops.lastBranch) visited.add(it.arg);
    }
  }
  budget.spend(visited.size);
  return stops;
}
