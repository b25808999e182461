import { append } from "../collections/lists.ts";

export interface Warning {
  /** All of it, as it is said of its own place. */
  text: string;
  /** What it says of any place. A value in quotes and a subscript, as in `containers[agent]`, make no difference. */
  kind: string;
  /** What it shares with those like it, where they differ by more than that. */
  topic?: string;
  /** A file, a workload or an allowlist. */
  place: string;
  line?: number;
}

type Likeness = Omit<Warning, "text">;

const placesNamed = 3;

export function warningAt(place: string, write: (place: string) => string): Warning {
  return { text: write(place), kind: write(""), place };
}

/** For warnings that are all about one thing. */
export function unplacedWarning(text: string, topic?: string): Warning {
  return { text, kind: text, topic, place: "" };
}

/** The first warning of each kind, with a count of the others and up to `maxNamed` of them by name. */
export function sayOnce(warnings: readonly Warning[], maxNamed = placesNamed): string[] {
  return firstOfEachKind(warnings, maxNamed).map(({ first, others }) => first.text + others);
}

/** For a program to read, so none of the others goes unnamed. */
export function sayOnceInFull(warnings: readonly Warning[]): string[] {
  return sayOnce(warnings, Number.POSITIVE_INFINITY);
}

/** `others` is empty, or the words to put after the first. */
export function firstOfEachKind<T extends Likeness>(
  warnings: readonly T[],
  maxNamed = placesNamed,
): { first: T; others: string }[] {
  const kinds = new Map<string, T[]>();
  for (const warning of warnings)
    append(kinds, (warning.topic ?? warning.kind).replace(/"[^"]*"|(?<=\w)\[[^[\]]*\]/g, '""'), warning);
  return [...kinds.values()].flatMap(([first, ...rest]) => {
    if (!first) return [];
    const places = namesOf(rest, first);
    const named = [...places.slice(0, maxNamed), ...(places.length > maxNamed ? ["…"] : [])].join(", ");
    return { first, others: rest.length === 0 ? "" : ` (and ${rest.length} more like it${named && `: ${named}`})` };
  });
}

/** Those that say something new come first, and then each other file before any second line of one. */
function namesOf(rest: Likeness[], first: Likeness): string[] {
  const [kinds, places] = [new Set([first.kind]), new Set([first.place])];
  const [news, elsewhere, again]: [string[], string[], string[]] = [[], [], []];
  for (const other of rest) {
    const name = [placeOf(other, first), differingWords(other.kind, first.kind)].filter(Boolean).join(" with ");
    if (name) (kinds.has(other.kind) ? (places.has(other.place) ? again : elsewhere) : news).push(name);
    kinds.add(other.kind);
    places.add(other.place);
  }
  return [...new Set([...news, ...elsewhere, ...again])];
}

function placeOf({ place, line }: Likeness, first: Likeness): string {
  if (place !== first.place) return line === undefined ? place : `${place}:${line}`;
  return line === undefined || line === first.line ? "" : `line ${line}`;
}

/** What a text says in place of another's words: each word if they are as many, and otherwise the whole stretch. */
function differingWords(text: string, other: string): string {
  if (text === other) return "";
  const [words, others] = [wordsOf(text), wordsOf(other)];
  if (words.length === others.length) return words.filter((it, at) => it !== others[at]).join(" ");
  const start = words.findIndex((it, at) => it !== others[at]);
  const end = words.findLastIndex((it, at) => it !== others[at + others.length - words.length]);
  return words.slice(start, Math.max(start, end) + 1).join(" ");
}

function wordsOf(text: string): string[] {
  return text.match(/"[^"]*"|[^\s"]*[^\s",.:]/g) ?? [];
}
