import type { Budget } from "../../patterns/budget.ts";
import { stopsFrom } from "../../patterns/machine.ts";
import { flags, type Instruction, ops, type Program } from "../../patterns/program.ts";
import { isUnlisted, isWildcard, takenBy } from "../../patterns/wildcards.ts";

/** What stands in an outline for a part that the pattern does not spell. No image has these characters. */
export const gaps = {
  /** `.*`, `[^/]+`, or a class with a slash. */
  anything: "*",
  /** A class such as `[a-z0-9-]`. */
  letters: "#",
  digits: "%",
  /** One unescaped dot or its like, which a reader takes for a dot. */
  dot: "!",
};

/** One way through an image pattern as a person reads it, as far as the end of the owner: `eu.gcr.io/team/`. */
export interface Outline {
  text: string;
  /** It is on the far side of a `|` from the pattern's `^`. */
  isUnanchored: boolean;
  /** Its first instruction. */
  first: number;
}

export interface Outlines {
  all: Outline[];
  /** The instructions that can follow a host, or a host and an owner. */
  afterHost: Set<number>;
  /** Whether the outlines are all that those parts of the pattern match, with no gap, repeat or other case. */
  isLiteral: boolean;
}

const imageCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:/-";
/** A class of no more characters than this is read as a list of them. */
const maxListed = 4;
/** What a step costs, beside one of `findText`. */
const stepCost = 30;
const everyAssertion = ~0;

/** Follows each path through a program. Instructions are in the order of the pattern, so a step back is a repeat. */
export function outlinesOf(program: Program, budget: Budget): Outlines {
  const { start, inst } = program;
  const found: Outlines = { all: [], afterHost: new Set(), isLiteral: true };
  const paths = new Map<string, Outline & { at: number }>();
  const follow = (outline: Outline, at: number) => {
    budget.spend(stepCost + (outline.text.length >> 4));
    paths.set(`${at} ${outline.first} ${outline.text}`, { ...outline, at });
  };
  const unanchored = new Set(stopsFrom(inst, [start], ~(flags.atStart | flags.atLineStart), budget));
  for (const at of stopsFrom(inst, [start], everyAssertion, budget))
    follow({ text: "", isUnanchored: unanchored.has(at), first: at }, at);

  for (const { at, ...before } of paths.values()) {
    const instruction = inst[at];
    if (!instruction || instruction.op === ops.match) {
      found.all.push(before);
      continue;
    }
    const stops = stopsFrom(inst, [instruction.out], everyAssertion, budget);
    const onward = stops.filter((it) => it > at);
    const { symbols, isLiteral } = symbolsOf(instruction, stops.includes(at));
    found.isLiteral &&= isLiteral && onward.length === stops.length;
    for (const symbol of symbols) {
      const outline = { ...before, text: extended(before.text, symbol) };
      if (symbol === "/" && hasHost(outline.text)) for (const it of onward) found.afterHost.add(it);
      const meant = onward.filter(
        (it) => symbol === "/" || symbol === "." || !skipsSeparator(program, onward, it, budget),
      );
      found.isLiteral &&= meant.length === onward.length;
      if (isComplete(outline.text)) found.all.push(outline);
      else for (const it of meant) follow(outline, it);
    }
  }
  return found;
}

/** Whether an outline starts with what a runtime would take for a host. */
export function hasHost(text: string): boolean {
  const first = text.slice(0, Math.max(text.indexOf("/"), 0));
  return /[.!:A-Z]/.test(first) || first === "localhost";
}

/** The owner has ended, or a tag has begun. */
function isComplete(text: string): boolean {
  return text.endsWith("/")
    ? !hasHost(text) || text.indexOf("/") < text.length - 1
    : text.endsWith(":") && text.includes("/");
}

function symbolsOf(instruction: Instruction, repeats: boolean): { symbols: string[]; isLiteral: boolean } {
  const taken = takenBy(instruction, imageCharacters);
  const gap = (symbol: string) => ({ symbols: [symbol], isLiteral: false });
  if (isUnlisted(instruction) && taken.includes(".") && !repeats) return gap(gaps.dot);
  if (isUnlisted(instruction) || (isWildcard(instruction) && taken.includes("/"))) return gap(gaps.anything);
  const symbols = [...taken].filter((it) => it === it.toLowerCase() || !taken.includes(it.toLowerCase()));
  if (symbols.length <= (repeats ? 1 : maxListed)) return { symbols, isLiteral: symbols.length === taken.length };
  return gap(/[a-z]/i.test(taken) ? gaps.letters : gaps.digits);
}

/** Gaps that touch are one, of the widest kind. A dot stays a dot beside a class. */
function extended(text: string, symbol: string): string {
  const pair = text.slice(-1) + symbol;
  if (/[*!]{2}|\*[#%]|[#%]\*/.test(pair)) return text.slice(0, -1) + gaps.anything;
  if (/[#%]{2}/.test(pair)) return text.slice(0, -1) + (pair.includes(gaps.letters) ? gaps.letters : gaps.digits);
  return text + symbol;
}

/** `eu\.?gcr` is written for `eu.gcr`, and not for `eugcr`. */
function skipsSeparator(program: Program, stops: number[], at: number, budget: Budget): boolean {
  budget.spend(stops.length);
  const [separator, next] = [program.inst[at - 2], program.inst[at]];
  if (!separator || !next || separator.out !== at || !stops.includes(at - 2)) return false;
  return separator.op === ops.oneRune && takenBy(separator, "./") !== "" && takenBy(next, "./:") === "";
}
