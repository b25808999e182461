import type { Budget } from "./budget.ts";
import { Machine, type State } from "./machine.ts";
import { flags, onlyCharacter, ops, type Program, programOf } from "./program.ts";

/** Beside `s` and `k`, the two characters that are not ASCII and fold to it. */
const foldedToAscii = [0x17f, 0x212a];
const lastCharacter = 0x10ffff;

/**
 * A text that every `wanted` pattern matches and no `unwanted` one does, found by running all of them side by side on
 * every kind of character. Nothing means that there is certainly none. A text that is found may be a false alarm, since
 * the likes of `\b` are taken to match in a `wanted` pattern and to fail in any other.
 * Where there is a choice, the text is made of `words`, the earlier the better.
 */
export function findText(
  wanted: readonly [string | Program, ...(string | Program)[]],
  unwanted: readonly (string | Program)[],
  budget: Budget,
  words: readonly string[] = [],
): string | undefined {
  const machines = [...wanted, ...unwanted].map(
    (it, at) => new Machine(typeof it === "string" ? programOf(it) : it, at < wanted.length, budget),
  );
  const reached = new Map([["start", { text: "", states: machines.map(({ start }) => start) }]]);

  for (const { text, states } of reached.values()) {
    if (states.every(({ isMatch }, at) => isMatch === at < wanted.length)) return text;
    for (const word of choicesAt(states, words, budget)) {
      budget.spend(machines.length);
      const next = after(word, machines, states, wanted.length);
      const key = next?.map(({ id }) => id).join();
      if (next && key && !reached.has(key)) reached.set(key, { text: text + word, states: next });
    }
  }
  return undefined;
}

/** Where each machine is once it has read a word. Nothing, if a wanted one can no longer match. */
function after(word: string, machines: Machine[], states: State[], wantedCount: number): State[] | undefined {
  const next: State[] = [];
  for (const machine of machines) {
    let state = states[next.length] ?? machine.start;
    for (const character of word) if (!state.isDead) state = machine.after(state, character.codePointAt(0) ?? 0);
    if (state.isDead && next.length < wantedCount) return undefined;
    next.push(state);
  }
  return next;
}

/** Most of a pattern is plain text, where it leaves little choice. */
function choicesAt(states: State[], words: readonly string[], budget: Budget): string[] {
  const waiting = states[0]?.waiting ?? [];
  return waiting.every(({ op }) => op === ops.oneRune)
    ? waiting.map(onlyCharacter)
    : [...words, ...kindsOfCharacter(states, budget)];
}

/** The first character of each range within which no instruction tells one character from another. */
function kindsOfCharacter(states: State[], budget: Budget): string[] {
  const starts = new Set([0]);
  for (const { runes, arg } of states.flatMap(({ waiting }) => waiting)) {
    const cases = arg & flags.foldsCase ? [...runes].flatMap((it) => [it ^ 0x20, ...foldedToAscii]) : [];
    const edges = [...runes, ...cases];
    budget.spend(1 + (edges.length >> 2));
    for (const rune of edges) starts.add(rune).add(Math.min(rune + 1, lastCharacter));
  }
  return [...starts].map((it) => String.fromCodePoint(it));
}
