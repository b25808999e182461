import { append } from "../collections/lists.ts";

export interface Warning {
  /** All of it, as it is said of its own place. */
  text: string;
  /** What it says of any place. A value in quotes and a subscript, as in `containers[agent]`, make no difference. */
  kind: string;
  /** A file, a workload or an allowlist. */
  place: string;
  line?: number;
}

const placesNamed = 3;

export function warningAt(place: string, write: (place: string) => string): Warning {
  return { text: write(place), kind: write(""), place };
}

/** For warnings that are all about one thing. */
export function unplacedWarning(text: string): Warning {
  return { text, kind: text, place: "" };
}

/** The first warning of each kind, with a count of the others and up to `maxNamed` of their places. */
export function sayOnce(warnings: readonly Warning[], maxNamed = placesNamed): string[] {
  return firstOfEachKind(warnings, maxNamed).map(({ first, others }) => first.text + others);
}

/** `others` is empty, or the words to put after the first. */
export function firstOfEachKind<T extends Omit<Warning, "text">>(
  warnings: readonly T[],
  maxNamed = placesNamed,
): { first: T; others: string }[] {
  const kinds = new Map<string, T[]>();
  for (const warning of warnings) append(kinds, warning.kind.replace(/"[^"]*"|(?<=\w)\[[^[\]]*\]/g, '""'), warning);
  return [...kinds.values()].flatMap(([first, ...rest]) => {
    if (!first) return [];
    const places = placesOf(rest, first);
    const named = [...places.slice(0, maxNamed), ...(places.length > maxNamed ? ["…"] : [])].join(", ");
    return { first, others: rest.length === 0 ? "" : ` (and ${rest.length} more like it${named && `: ${named}`})` };
  });
}

/** Each other file comes before any second line of one. */
function placesOf(rest: Omit<Warning, "text">[], first: Omit<Warning, "text">): string[] {
  const seen = new Set([first.place]);
  const [elsewhere, again]: [string[], string[]] = [[], []];
  for (const { place, line } of rest) {
    if (place !== first.place)
      (seen.has(place) ? again : elsewhere).push(line === undefined ? place : `${place}:${line}`);
    else if (line !== undefined && line !== first.line) again.push(`line ${line}`);
    seen.add(place);
  }
  return [...new Set([...elsewhere, ...again])];
}
