// Control characters, line separators and direction overrides: all that could make text act on a terminal or a log.
const unprintable = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

const unusual = /[^ -~]/;
const shortEscapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Someone else's text, made safe to put in a message: one line, no control characters, bounded. */
export function printable(text: string, maxLength = 200): string {
  if (text.length <= maxLength && !unusual.test(text)) return text;
  const cut = text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
  return cut.replace(unprintable, (character) => shortEscapes[character] ?? unicodeEscape(character));
}

/** The same for a message of several lines, which stay lines. */
export function printableLines(text: string): string {
  return text
    .split("\n")
    .map((line) => printable(line, Number.POSITIVE_INFINITY))
    .join("\n");
}

/** For values whose spaces and emptiness matter. */
export function quoted(text: string): string {
  return `"${printable(text)}"`;
}

export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** `a, b and c` */
export function inWords(items: readonly string[]): string {
  return items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join("");
}

/** The first `max` items, and a last one that counts the rest. */
export function truncateList(items: readonly string[], max: number): string[] {
  return items.length > max ? [...items.slice(0, max), `and ${items.length - max} more`] : [...items];
}
